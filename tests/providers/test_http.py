"""What lies between Assay and an OpenAI-compatible server: proxies, logins and certificates."""

import base64
import shutil
import ssl
import subprocess

import pytest
from loopback import Server

from assay import ProviderError, UsageError, solve


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


async def test_a_proxy_is_used_unless_the_host_is_exempt(server, monkeypatch):
    with Server() as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"me:secret@127.0.0.1:{proxy.server_port}")
        await solve("q")
        assert (proxy.paths, server.paths) == ([f"{server.url}/chat/completions"], [])
        assert proxy.headers[0]["Proxy-Authorization"] == "Basic bWU6c2VjcmV0"
    monkeypatch.setenv("HTTP_PROXY", "socks5://127.0.0.1:1")
    with pytest.raises(UsageError, match="HTTP_PROXY"):
        await solve("q")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    await solve("q")
    assert len(server.paths) == 1


async def test_a_base_url_keeps_its_login_and_its_query(server, monkeypatch):
    url = server.url.replace("//", "//me:p%40ss@")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/?api-version=1")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    await solve("q")
    assert server.paths[0].endswith("/v1/chat/completions?api-version=1")
    assert server.headers[0]["Authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    assert server.headers[0]["OpenAI-Organization"] == "org-1"


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not on the PATH")
async def test_a_certificate_is_checked_and_can_be_ones_own(monkeypatch):
    making = "openssl req -x509 -newkey rsa:2048 -nodes -keyout k.pem -out c.pem -subj /CN=test"
    names = "-addext", "subjectAltName=IP:127.0.0.1"
    subprocess.run([*making.split(), *names], check=True, capture_output=True)
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Server()
    context.load_cert_chain("c.pem", "k.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("http:", "https:"))
    monkeypatch.setenv("ASSAY_RETRIES", "0")
    with server:
        with pytest.raises(ProviderError, match="Certificate"):
            await solve("q", models="openai:m")
        monkeypatch.setenv("SSL_CERT_FILE", "c.pem")
        assert (await solve("q", models="openai:m")).answer == "ok"
