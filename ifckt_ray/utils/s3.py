"""S3 through s3fs: a client that retries during an outage, one that fails fast, and explanations of failures."""

import asyncio
import time
from typing import Any
from urllib.parse import urlsplit

import botocore.exceptions as boto
from aiobotocore.session import AioSession
from aiohttp import ClientPayloadError
from s3fs import S3FileSystem

from ifckt_ray.utils.console import log
from ifckt_ray.utils.errors import UserError
from ifckt_ray.utils.urls import masked

FAILURES = (boto.BotoCoreError, boto.ClientError, ClientPayloadError)
RETRY_SECONDS = 120
"""How long to retry during an outage. botocore and s3fs count attempts instead, and give up within seconds."""
CONNECTIONS = 32
"""Enough for the rows of a batch to be fetched at once."""
ROLE_ATTEMPTS = 5
"""Tries of an instance's metadata service, a second each. botocore tries once, and then has no credentials for good."""


class _S3(S3FileSystem):
    async def set_session(self, *arguments: Any, **options: Any) -> Any:
        self.session: Any = self.session or _session()
        try:
            return await super().set_session(*arguments, **options)
        except ValueError as error:  # its text quotes the endpoint, which may hold a password
            if "endpoint" not in str(error).lower():
                raise
            raise UserError(
                "The S3 endpoint, in AWS_ENDPOINT_URL or in the AWS profile, is no URL such as http://HOST:PORT. "
                "If it starts with the host, put http:// or https:// before it."
            ) from None


class _RetryingS3(_S3):
    _down_since: float | None = None
    """When the outage began. All threads share it, so that they give up together."""

    async def _call_s3(self, *arguments: Any, **options: Any) -> Any:
        while True:
            try:
                answer = await super()._call_s3(*arguments, **options)
            except (OSError, *FAILURES) as error:
                if not _is_outage(error):
                    self._down_since = None
                    raise
                if self._down_since is None:
                    self._down_since = time.monotonic()
                    log.warning(f"S3 does not answer. Trying again for {RETRY_SECONDS} seconds.")
                if time.monotonic() - self._down_since > RETRY_SECONDS:
                    raise
                await asyncio.sleep(2)
            else:
                self._down_since = None
                return answer


def retrying() -> Any:
    # One request a file: s3fs tries that again if its body is cut, but never the parts of a concurrent read.
    settings = {"retries": {"mode": "standard"}, "max_pool_connections": CONNECTIONS}
    return _client(_RetryingS3, max_concurrency=1, config_kwargs=settings)


def fail_fast() -> Any:
    """Return a client with short timeouts, which fails within seconds on a wrong endpoint."""
    limits = {"connect_timeout": 4, "read_timeout": 10, "retries": {"total_max_attempts": 1}}
    client = _client(_S3, config_kwargs=limits, skip_instance_cache=True)
    client.retries = 2
    return client


def _session() -> AioSession:
    session = AioSession()
    if session.get_config_variable("metadata_service_num_attempts") == 1:
        session.set_config_variable("metadata_service_num_attempts", ROLE_ATTEMPTS)
    return session


def _client(kind: Any, **options: Any) -> Any:
    try:
        # Other processes write what this one lists, so listings are never cached.
        return kind(use_listings_cache=False, **options)
    except ValueError as error:
        raise UserError(f"The S3 settings are not valid: {masked(str(error))}") from None


def _response(error: Exception) -> dict[str, Any]:
    """Return S3's response for an error. s3fs wraps botocore's error in an `OSError`, so look at the cause first."""
    response = getattr(error.__cause__ or error, "response", None)
    return response if isinstance(response, dict) else {}


def _is_outage(error: Exception) -> bool:
    status = _response(error).get("ResponseMetadata", {}).get("HTTPStatusCode")
    return isinstance(error, boto.ConnectionError | boto.HTTPClientError) or status in (500, 502, 503, 504)


def cause(error: Exception) -> str | None:
    """Explain an S3 error and how to fix it, or return None if it is unknown. The text never holds a credential."""
    match _response(error).get("Error", {}).get("Code"):
        case "NoSuchBucket":
            return "the bucket does not exist. Check its name, or create it."
        case "InvalidAccessKeyId":
            return "S3 does not know the access key. Check AWS_ACCESS_KEY_ID."
        case "SignatureDoesNotMatch":
            return "S3 refused the secret key. Check AWS_SECRET_ACCESS_KEY."
        case "AccessDenied" | "403":
            return "S3 denied access. Check the credentials and the bucket's policy."
    if endpoint := getattr(error, "kwargs", {}).get("endpoint_url"):
        host = urlsplit(endpoint).netloc.rpartition("@")[2]
        return f"the S3 endpoint {host} does not answer. Check AWS_ENDPOINT_URL and the network."
    if isinstance(error, boto.NoCredentialsError):
        return "no S3 credentials were found. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or use a role."
    return None
