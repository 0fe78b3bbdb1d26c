"""Where the app is found. It loads nothing heavy, so that the address can be printed at once."""

import secrets
from dataclasses import dataclass, field


def _secret() -> str:
    return secrets.token_hex(20)


@dataclass(frozen=True)
class Address:
    port: int
    # It is part of every path. A cookie would also be sent to whatever listens on the machine's other ports.
    token: str = field(default_factory=_secret)
    # A browser's command line is visible to the machine's other users, so it gets a link that works once.
    ticket: str = field(default_factory=_secret)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/{self.token}/"

    @property
    def single_use_url(self) -> str:
        return f"http://127.0.0.1:{self.port}/{self.ticket}/"

    @property
    def hosts(self) -> list[str]:
        port = "" if self.port == 80 else f":{self.port}"
        return [f"127.0.0.1{port}", f"localhost{port}"]
