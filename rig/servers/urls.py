"""Server URLs, which may lack a scheme as Kafka's do."""

import re
from urllib.parse import SplitResult, unquote, urlsplit

from rig.servers.recipe import LOOPBACK

_PASSWORD = re.compile(r"://[^:/@]*:(.+)@|\bpassword=([^&\s]+)")


def split(url: str) -> SplitResult:
    return urlsplit(url if "://" in url else f"//{url}")


def address(url: str, default_port: int) -> tuple[str, int]:
    """The first host that a URL names."""
    first = split(split(url).netloc.rpartition("@")[2].partition(",")[0])
    return first.hostname or LOOPBACK, first.port or default_port


def credentials(url: str) -> tuple[str, str]:
    parts = split(url)
    return unquote(parts.username or ""), unquote(parts.password or "")


def with_path(url: str, path: str) -> str:
    return split(url)._replace(path=f"/{path}").geturl()


def with_loopback_port(url: str, port: int) -> str:
    parts = split(url)
    user, at, _ = parts.netloc.rpartition("@")
    return parts._replace(netloc=f"{user}{at}{LOOPBACK}:{port}").geturl().removeprefix("//")


def redact(text: str, url: str) -> str:
    """Remove `url`'s password from `text`, even where an ellipsis has cut it short."""
    # Not parsed, so that this works on the malformed URLs that errors are likeliest to quote.
    written = [secret for found in _PASSWORD.findall(url) for secret in found if secret]
    for secret in sorted({*written, *map(unquote, written)}, key=len, reverse=True):
        text = text.replace(secret, "***")
        for cut in range(len(secret) - 1, 2, -1):
            text = text.replace(f"{secret[:cut]}...", "***...")
            text = text.replace(f"...{secret[-cut:]}", "...***")
    return text
