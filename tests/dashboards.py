"""Real Mosquitto and Prometheus on 127.0.0.1, a subscriber, and the manual's examples for them."""

import getpass
import json
import re
import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from tests.services import free_ports, serving

USER, PASSWORD = "ifckt", "sw0rd@/#fish"
MANUAL = Path(__file__).parents[1] / "docs/site.md"


def example(first_line):
    """The manual's block of code whose first line holds this text."""
    blocks = re.findall(r"^```\w+\n(.*?)^```", MANUAL.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    (found,) = (block for block in blocks if first_line in block.splitlines()[0])
    return found


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def fetch(port, path):
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}") as answer:
        return answer.read().decode()


def program(name):
    return shutil.which(name) or pytest.skip(f"no {name} on the PATH")


class Mosquitto(ExitStack):
    """It needs the password, and forgets all when it is stopped."""

    def __init__(self, folder, *settings):
        super().__init__()
        (self.port,), self._folder, self._program = free_ports(1), folder, program("mosquitto")
        subprocess.run([program("mosquitto_passwd"), "-b", "-c", folder / "passwords", USER, PASSWORD], check=True)
        lines = f"user {getpass.getuser()}", f"password_file {folder}/passwords", f"listener {self.port} 127.0.0.1"
        (folder / "mosquitto.conf").write_text("\n".join([*lines, *settings, ""]))
        self.url = f"mqtt://{USER}:${{MQTT_PASSWORD}}@127.0.0.1:{self.port}"
        self.start()

    def start(self):
        command = [self._program, "-c", self._folder / "mosquitto.conf"]
        self.process = self.enter_context(serving(command, self.port, self._folder / "mosquitto.log"))

    @contextmanager
    def subscriber(self, topic="#"):
        """Yield a list that gets each message, as (topic, text)."""
        client, messages, subscribed = Client(CallbackAPIVersion.VERSION2), [], []
        client.username_pw_set(USER, PASSWORD)
        client.on_connect = lambda *given: client.subscribe(topic)
        client.on_subscribe = lambda *given: subscribed.append(True)
        client.on_message = lambda client, data, message: messages.append((message.topic, message.payload.decode()))
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        try:
            eventually(lambda: subscribed)
            yield messages
        finally:
            client.disconnect()
            client.loop_stop()


@contextmanager
def prometheus(folder, target):
    """Run it with the manual's files, with shorter times. Yield a function that asks it a query."""
    (port,) = free_ports(1)
    (folder / "prometheus.yml").write_text(example("prometheus.yml").replace("15s", "1s").replace("9464", str(target)))
    (folder / "alerts.yml").write_text(re.sub(r"for: \d+m", "for: 1s", example("alerts.yml")))
    command = [program("prometheus"), f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"]

    def ask(query):
        return json.loads(fetch(port, f"/api/v1/query?{urlencode({'query': query})}"))["data"]["result"]

    with serving([*command, f"--web.listen-address=127.0.0.1:{port}"], port, log := folder / "prometheus.log"):
        eventually(lambda: "ready to receive" in log.read_text())
        yield ask
