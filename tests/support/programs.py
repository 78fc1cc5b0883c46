"""Running `ctxpager` as a user would, with nothing of the tester's own environment."""

import json
import os
import re
import shlex
import shutil
import ssl
import subprocess
import sys
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest

CTXPAGER = (sys.executable, "-P", "-m", "ctxpager")
PATIENCE = 60  # seconds; reached only when a test fails


def missing(what):
    """In CI a test may not skip."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def environment(folder, **variables):
    return {"PATH": os.defpath, "HOME": str(folder), "LANG": "C.UTF-8"} | {k: str(v) for k, v in variables.items()}


def execute(*command, folder, stdin="", **variables):
    return subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=environment(folder, **variables),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


def log_of(home):
    path = Path(home, "logs", "proxy.log")
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


class Serving:
    """`ctxpager serve` in both modes, reached by what it says to export."""

    def __init__(self, folder, upstream, *options, program=CTXPAGER, **variables):
        self.home = folder / "home"
        options = ["--port", "0", "--https-port", "0", "--home", self.home, *options]
        options += ["--upstream", upstream] if upstream else []
        self.process = subprocess.Popen(
            [*program, "serve", *options],
            env=environment(folder, **variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.output = ""
        for line in self.process.stdout:
            self.output += line
            if line.startswith("# Ready"):
                break
        else:
            pytest.fail(self.output)
        self.exports = dict(shlex.split(line)[0].split("=", 1) for line in re.findall("export (.*)", self.output))
        self.url, self.https_url = self.exports["ANTHROPIC_BASE_URL"], self.exports["HTTPS_PROXY"]
        self.port, self.https_port = (urlsplit(url).port for url in (self.url, self.https_url))

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.terminate()
        self.output += self.process.communicate(timeout=PATIENCE)[0]

    def trust(self):
        context = ssl.create_default_context(cafile=next(self.home.glob("ca*/ca.pem")))
        context.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13
        return context

    def connect(self, mode="base-url"):
        if mode == "base-url":
            return HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        return self.tunnel("api.anthropic.com", 443, self.trust())

    def tunnel(self, host, port, trust):
        connection = HTTPSConnection("127.0.0.1", self.https_port, timeout=PATIENCE, context=trust)
        connection.set_tunnel(host, port)
        return connection


def uv_path():
    """The one that scripts/uv would run."""
    root = Path(__file__).parents[2]
    for path in (shutil.which("uv"), shutil.which("uv", path=root / ".tools" / "uv" / "bin")):
        if path and subprocess.run([path, "--version"], cwd=root, capture_output=True).returncode == 0:
            return path
    return missing("uv")
