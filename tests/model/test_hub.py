"""Weights that are on disk need no network. The hub here is a server on loopback, which notes every request."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import safetensors.torch
import timm
import torch
from huggingface_hub import constants

from ifckt_ray import Config
from ifckt_ray.model.frozen import build_backbone
from ifckt_ray.model.initial import initial_network
from tests.helpers import assignments

PUBLISHED = {"model.weights": "pretrained"}


@pytest.fixture
def requests(tmp_path, monkeypatch):
    files = {
        f"/timm/{name}.r160_in1k/resolve/main/model.safetensors": safetensors.torch.save(
            timm.create_model(name).state_dict()
        )
        for name in ("test_vit", "test_resnet")
    }
    seen = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            seen.append((self.command, self.path))
            content = files.get(self.path, b"")
            self.send_response(200 if content else 404)
            self.send_header("X-Repo-Commit", "1" * 40)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", len(content))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(files.get(self.path, b""))

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        settings = {"ENDPOINT": endpoint, "HUGGINGFACE_CO_URL_TEMPLATE": template, "HF_HUB_OFFLINE": False}
        settings |= {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path / "hub")}
        for name, value in (settings | {"HF_HUB_DISABLE_IMPLICIT_TOKEN": True}).items():
            monkeypatch.setattr(constants, name, value)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield seen
        server.shutdown()


def test_weights_are_downloaded_once_and_then_no_command_asks_the_hub(requests, ifckt, smoke, tmp_path):
    cfg = Config(preset="smoke").changed(PUBLISHED)
    initial_network(cfg)
    assert sum(method == "GET" and path.endswith(".safetensors") for method, path in requests) == 2
    requests.clear()
    for command in ("doctor", "adapt"):
        assert ifckt(command, *assignments(smoke | PUBLISHED | {"output": tmp_path / "run"})).status == 0
    parts = initial_network(cfg).encoder.parts
    assert not requests
    for part in parts:  # they are what timm itself loads from the hub
        theirs = build_backbone(part.name, pretrained=True).state_dict()
        assert all(torch.equal(weight, theirs[name]) for name, weight in part.backbone.state_dict().items())
