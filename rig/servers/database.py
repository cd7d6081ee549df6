"""The life of a namespace that the server knows by name: a database, a keyspace or a bucket."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Self

from rig.servers import urls
from rig.servers.errors import ServerError
from rig.servers.passwords import throwaway_password
from rig.servers.server import Namespace, url_variable

THROWAWAY_LOGINS = "RIG_THROWAWAY_LOGINS"


class Misdirected(ServerError):
    def __init__(self, store: str, meant: str, actual: str) -> None:
        super().__init__(
            f"A connection to {meant} ends up in {actual}, so the rig has stopped and written "
            f"nothing there. See whether {url_variable(store)} leads through a pooler or a proxy."
        )


class Database(Namespace, ABC):
    """On a user's server it gets a login of its own, and the server must confirm where it is."""

    @property
    def place(self) -> str:
        """What the server calls it."""
        return self.name

    @abstractmethod
    def create(self) -> None: ...

    @abstractmethod
    def drop(self) -> None:
        """Remove it by its name, so that a connection which has strayed does no harm."""

    @abstractmethod
    def whereabouts(self, url: str) -> str:
        """Connect, and ask the server for the place that the connection is in."""

    def needs_login(self) -> bool:
        return bool(urls.credentials(self.direct_url)[1])

    def create_login(self, password: str) -> None:
        """Make a login that has the namespace's name, and rights to little else."""
        raise NotImplementedError

    def login_url(self, password: str) -> str:
        return urls.with_credentials(self.direct_url, self.name, password)

    def drop_login(self) -> None:
        raise NotImplementedError

    @contextmanager
    def lend(self) -> Iterator[Self]:
        # The login goes last, because it may own the database.
        with ExitStack() as logins:
            self.create()
            try:
                if not self.server.controllable:
                    self._enter(logins)
                yield self
            finally:
                self.drop()

    def _enter(self, logins: ExitStack) -> None:
        wanted = self.needs_login() and os.environ.get(THROWAWAY_LOGINS) != "0"
        actual = self._try_login(logins) if wanted else None
        if (actual := actual or self.whereabouts(self.direct_url)) != self.place:
            raise Misdirected(self.server.name, self.place, actual)

    def _try_login(self, logins: ExitStack) -> str | None:
        """Switch to a throwaway login and return its whereabouts, if the server allows one."""
        password = throwaway_password()
        # Each driver has errors of its own for a missing right, or a login that is turned away.
        try:
            self.create_login(password)
        except Exception:
            with suppress(Exception):
                self.drop_login()  # It may be half made.
            return None
        logins.callback(self.drop_login)
        url = self.login_url(password)
        try:
            actual = self.whereabouts(url)
        except Exception:
            return None
        self.url = self.direct_url = url
        return actual
