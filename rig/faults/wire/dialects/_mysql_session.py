"""When MySQL commits, and what each of its errors does to the transaction."""

import re
import struct
from typing import NamedTuple

from rig.faults.wire.conversation import REFUSED, Call, Shared
from rig.faults.wire.request import Role
from rig.faults.wire.sql import Statement
from rig.faults.wire.sql_names import words
from rig.faults.wire.sql_session import Naming, Session

_IN_TRANSACTION, _AUTOCOMMIT = 1, 2
_LOST_DEADLOCK, _XA_ID_TAKEN = 1213, 1440
_COMMITS_FIRST = {
    *("ALTER", "ANALYZE", "CHECK", "CREATE", "DROP", "FLUSH", "GRANT", "INSTALL", "OPTIMIZE"),
    *("RENAME", "REPAIR", "REVOKE", "TRUNCATE", "UNINSTALL"),
}
_AUTOCOMMIT_NAMES = words("autocommit @@autocommit @@session.autocommit @@local.autocommit")
_OTHER_SCOPES = words("global persist persist_only")
_TURNS_OFF = re.compile(rb"""autocommit\s*:?=\s*['"]?(0|off|false)\b""", re.IGNORECASE)
_BRANCH_ID = re.compile(rb"\bXA\s+(?:START|BEGIN)\b(.*)", re.IGNORECASE | re.DOTALL)


def _error(code: int, state: bytes) -> bytes:
    return struct.pack("<BH", 0xFF, code) + b"#" + state + REFUSED


_DISK_FULL, _DEADLOCK = _error(1021, b"HY000"), _error(_LOST_DEADLOCK, b"40001")
_TIMED_OUT, _INTERRUPTED = _error(3024, b"HY000"), _error(1317, b"70100")
_BRANCH_ROLLED_BACK, _WRONG_XA_STATE = _error(1614, b"XA102"), _error(1399, b"XAE07")


class Failure(NamedTuple):
    """The error for the client, and the statements that leave the server as that error would."""

    error: bytes
    stand_ins: tuple[bytes, ...] = (b"DO 0",)


class MysqlSession(Session):
    def __init__(self, shared: Shared) -> None:
        super().__init__(shared, Naming(shared))
        self._autocommit = True
        self._holds_table_locks = False
        self.branch = b""
        """The id of the XA branch that is open and not yet prepared, as the client spelled it."""

    def adopt(self, status: int) -> None:
        """Take the server's word, which covers what a procedure or a setting has done."""
        self._autocommit = bool(status & _AUTOCOMMIT)
        if status & _IN_TRANSACTION:
            self.in_transaction = True
        elif self.in_transaction:
            self.end()

    def adopt_error(self, code: int) -> None:
        """An error has no status, but these two mean that no transaction is open."""
        if code == _XA_ID_TAKEN or (code == _LOST_DEADLOCK and not self.branch):
            self.end()

    def end(self) -> None:
        super().end()
        self.branch = b""

    def run(self, statement: Statement) -> Call:
        verb = statement.verb
        if self.failed or (verb == "XA_ROLLBACK" and self.branch):
            # Nothing is prepared, so a crash would do the same as this.
            return Call(verb, min(statement.role, Role.READ))
        if verb == "BEGIN" and not self.branch:
            call = Call(verb, Role.READ)
            self.commit(call)
            self.in_transaction = True
            return call
        call = super().run(statement)
        if verb == "XA_START" and (found := _BRANCH_ID.search(statement.text)):
            self.branch = found[1].rstrip(b"; \n")
        elif self._commits_implicitly(statement):
            self.commit(call)
        return call

    def _commits_implicitly(self, statement: Statement) -> bool:
        verb, words = statement.verb, statement.words
        if self.branch:
            return verb == "XA_COMMIT"  # In one phase. The server allows no other commit here.
        if verb in ("LOCK", "UNLOCK") and b"instance" not in words:
            held, self._holds_table_locks = self._holds_table_locks, verb == "LOCK"
            return held or verb == "LOCK"
        if verb == "SET" and _AUTOCOMMIT_NAMES & {*words} and not _OTHER_SCOPES & {*words}:
            was_on, self._autocommit = self._autocommit, not _TURNS_OFF.search(statement.text)
            return self._autocommit and not was_on
        return _commits_first(statement) or (self._autocommit and not self.in_transaction)

    def refuse(self, statement: Statement, call: Call, branch: bytes, transient: bool) -> Failure:
        """`branch` is the XA branch that was open when the statement came."""
        error = _DEADLOCK if transient else _DISK_FULL
        if branch and statement.verb in ("XA_PREPARE", "XA_COMMIT"):
            return Failure(error, (b"XA ROLLBACK" + branch,))
        if branch and transient:
            # Only a real deadlock can empty a branch and leave it open, so it is made anew.
            self.failed = True
            steps = (b"XA END", b"XA ROLLBACK", b"XA START")
            return Failure(error, tuple(step + branch for step in steps))
        if _commits_first(statement):
            return Failure(error, (b"COMMIT",))
        if transient or (call.role is Role.COMMIT and statement.verb != "XA_COMMIT"):
            return Failure(error, (b"ROLLBACK",))
        if call.role is Role.READ:
            return Failure(_TIMED_OUT if statement.verb == "SELECT" else _INTERRUPTED)
        return Failure(error)  # A statement that fails leaves its transaction open.

    def after_deadlock(self, statement: Statement) -> Failure | None:
        """Say how a statement fails in an XA branch that was told it had lost a deadlock."""
        if not self.failed:
            return None
        match statement.verb:
            case "XA_COMMIT":
                steps = (b"XA END" + self.branch, b"XA ROLLBACK" + self.branch)
                self.end()
                return Failure(_BRANCH_ROLLED_BACK, steps)
            case "XA_ROLLBACK":
                return None
            case "XA_PREPARE" | "XA_START" | "COMMIT" | "ROLLBACK" | "BEGIN":
                return Failure(_WRONG_XA_STATE)
        if _commits_first(statement):
            return Failure(_WRONG_XA_STATE)
        uses_tables = statement.role is Role.WRITE or (statement.refusable and statement.names)
        if uses_tables or statement.verb == "XA_END":
            # Once the server has given this error, it accepts XA ROLLBACK, as it does after XA END.
            return Failure(_BRANCH_ROLLED_BACK, (b"XA END" + self.branch,))
        return None


def _commits_first(statement: Statement) -> bool:
    return statement.verb in _COMMITS_FIRST and b"temporary" not in statement.words
