"""Against a mock that plays both S3 and an instance's metadata service, and fails once."""

import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.helpers import python

SIZE = 51 << 20
ROLES = "/latest/meta-data/iam/security-credentials/"
KEYS = {"AccessKeyId": "of-the-role", "SecretAccessKey": "s", "Token": "t", "Expiration": "2999-01-01T00:00:00Z"}


class Mock(BaseHTTPRequestHandler):
    def do_PUT(self):
        self.send(b"token")

    def do_HEAD(self):
        self.send(b"", SIZE)

    def do_GET(self):
        first = self.path not in self.server.asked
        self.server.asked.append(self.path)
        if self.path == ROLES:
            time.sleep(1.5 * first)
            self.send(b"role")
        elif self.path.startswith(ROLES):
            self.send(json.dumps(KEYS).encode())
        else:
            self.server.signed_by = self.headers["Authorization"]
            self.send(bytes(SIZE // 2 if first else SIZE), SIZE)

    def send(self, body, length=None):
        self.send_response(200)
        self.send_header("Content-Length", str(length or len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *message):
        pass


@pytest.fixture(scope="module")
def reading():
    with ThreadingHTTPServer(("127.0.0.1", 0), Mock) as server:
        server.asked, url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        env |= {"AWS_ENDPOINT_URL": url, "AWS_EC2_METADATA_SERVICE_ENDPOINT": url, "AWS_DEFAULT_REGION": "us-east-1"}
        program = "from ifckt_ray.utils import Location; print(len(Location('s3://bucket/large').read()))"
        yield python("-c", program, env=env), server
        server.shutdown()


def test_a_large_file_whose_connection_is_cut_is_read_again(reading):
    outcome, server = reading
    assert outcome.json() == SIZE and server.asked.count("/bucket/large") == 2


def test_a_slow_look_up_of_the_role_is_tried_again(reading):
    _, server = reading
    assert server.asked.count(ROLES) == 2 and "of-the-role" in server.signed_by
