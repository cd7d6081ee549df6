"""What a qualification is asked to do. Each option of `rig qualify` is also a key of rig.toml."""

import math
import os
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from rig.adapters._input import EXTRAS, FEATURES, BaseInput
from rig.adapters._output import output_class
from rig.connector import Guarantee
from rig.oracle import WORKLOADS, BadInput, Workload
from rig.qualify import catalogue
from rig.qualify.record.known import Known
from rig.qualify.spec import placeholders
from rig.qualify.spec.ends import InputSpec, OutputSpec
from rig.qualify.spec.names import nearest
from rig.servers.recipe import store_names

CLAIMS = [str(claim) for claim in Guarantee if claim >= Guarantee.AT_LEAST_ONCE]
PIPELINE, LIFE, FAULTS, MACHINE = "the pipeline", "how it is run", "the faults", "the machine"
"""The groups of options."""
_LISTS = (
    *("key", "ignore", "only", "skip", "add", "require", "allow", "replay"),
    *("render", "known", "unjudged"),
)
_RESOURCE_NAME = re.compile(r"(?!(disk|command)$)[a-z][a-z0-9_]*")
_UNITS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "h": 3600}


def seconds(text: str) -> float:
    if not (found := re.fullmatch(r"([0-9]*\.?[0-9]+) ?(ms|s|m|h|)", text)):
        raise BadInput(f"{text!r} is not a time such as 30s, 5m or 2h")
    return float(found[1]) * _UNITS[found[2]]


@dataclass(frozen=True)
class Origin:
    """The rig.toml that describes a pipeline, and its name there."""

    path: Path
    name: str
    overridden: frozenset[str] = frozenset()
    """The options that were given besides."""


def option(default: Any, group: str, form: str, text: str, replayed: bool = True) -> Any:
    """`form` is how the value is written on a command line, or empty for a flag."""
    about = {"group": group, "form": form, "text": text, "replayed": replayed}
    if callable(default):
        return field(default_factory=default, metadata=about)
    return field(default=default, metadata=about)


def names_in(given: str | Sequence[str]) -> list[str]:
    """The value of an option that takes several names, or `none`."""
    names = given.replace(",", " ").split() if isinstance(given, str) else given
    return [name for name in names if name != "none"]


def flag_of(option: Field[Any]) -> str:
    return f"--{'no-' * (option.default is True)}{option.name.rstrip('_').replace('_', '-')}"


@dataclass(frozen=True, kw_only=True)
class Spec:
    """Raises BadInput if the options make no sense."""

    command: Sequence[str] = ()
    commands: Mapping[str, Sequence[str]] = field(default_factory=dict)
    inputs: Sequence[InputSpec] = ()
    outputs: Sequence[OutputSpec] = ()
    """These three say more than one command and its options can. Read them through `processes`,
    `sources` and `targets`."""
    origin: Origin | None = None

    workload: str | Workload | None = option(
        None, PIPELINE, "NAME", f"{', '.join(WORKLOADS)}, or FILE.py:CLASS"
    )
    input: str | os.PathLike[str] | None = option(
        None, PIPELINE, "FILE", "your own input: CSV, JSON Lines or Parquet"
    )
    key: Sequence[str] = option((), PIPELINE, "COLUMN", "with --input: identifies an output row")
    partition_by: str | None = option(
        None, PIPELINE, "COLUMN", "with --input: the key of each message"
    )
    from_: str = option("", PIPELINE, "STORE", "the store that it reads; default kafka")
    to: str = option("", PIPELINE, "STORE", "the store that it writes to")
    claim: str = option("exactly-once", PIPELINE, "CLAIM", f"one of {', '.join(CLAIMS)}")
    ignore: Sequence[str] = option((), PIPELINE, "COLUMN", "do not compare this column")
    table: str | None = option(
        None, PIPELINE, "COLUMNS", "the output's definition, as in 'id bigint, note text'"
    )
    keyed: bool = option(False, PIPELINE, "", "it upserts, so give the output a primary key")
    ordered: bool = option(False, PIPELINE, "", "each key's rows come in the order of their input")
    unjudged: Sequence[str] = option(
        (), PIPELINE, "NAME", "a table or topic of its own, which faults may change"
    )
    known: Sequence[str] = option((), PIPELINE, "FINDING", "accept this finding, which must show")
    instances: int = option(1, PIPELINE, "N", "how many copies of it run")
    stateless: bool = option(
        False, PIPELINE, "", "it keeps no position, and reads its input from the start each time"
    )
    redelivery: float = option(0, PIPELINE, "TIME", "its own longest timer for trying a row again")
    allow: Sequence[str] = option(
        (), PIPELINE, "FINDING,...", "`stall`: a hang is no failure if a restart cures it"
    )

    env: Mapping[str, str] = option(
        dict, LIFE, "NAME=VALUE", "a variable, such as DB={postgres.url}"
    )
    stores: Mapping[str, str] = option(
        dict, LIFE, "NAME=VALUE", "a further resource, and its store"
    )
    setup: Sequence[str] = option((), LIFE, "COMMAND", "runs first in each trial, without faults")
    render: Sequence[str] = option(
        (), LIFE, "FILE", "is copied into {state}, with its placeholders filled"
    )
    batch: bool = option(False, LIFE, "", "it exits when it has caught up, and is run again")
    health: Sequence[str] = option((), LIFE, "COMMAND", "a liveness probe")
    restart_on_log: str | None = option(None, LIFE, "TEXT", "restart it when it prints this")

    budget: float | None = option(
        None, FAULTS, "TIME", "for how long to start faults; by default, until all are done", False
    )
    deadline: float = option(90, FAULTS, "TIME", "how long it may make no progress")
    settle: float = option(5, FAULTS, "TIME", "how long to wait for late output")
    watch: float = option(15, FAULTS, "TIME", "the least time for which one copy runs undisturbed")
    outage: float = option(12, FAULTS, "TIME", "how long the output's store goes on failing")
    rate: float = option(100, FAULTS, "N", "the most events a second")
    seed: int = option(
        lambda: secrets.randbelow(1_000_000), FAULTS, "N", "of the input and the faults"
    )
    only: Sequence[str] = option((), FAULTS, "FAMILY,...", "inject no other faults", False)
    skip: Sequence[str] = option((), FAULTS, "FAMILY,...", "leave these faults out", False)
    add: Sequence[str] = option((), FAULTS, "FEATURE,...", f"give the input {', '.join(EXTRAS)}")
    require: Sequence[str] = option(
        (), FAULTS, "FAMILY,...", "give no PASS if these leave a gap", False
    )
    wipe_state: bool = option(
        False, FAULTS, "", "also restart it with an empty RIG_STATE_DIR", False
    )
    power_loss: bool = option(False, FAULTS, "", "also take back what it has not synced to disk")
    replay: Sequence[str] | None = option(
        None, FAULTS, "FAULT,...", "inject just these, in this order; or `none`", False
    )
    narrow: bool = option(True, FAULTS, "", "on FAIL, do not look for the fewest faults", False)

    lanes: int | None = option(
        None, MACHINE, "N", "how many trials run at once; by default, as many as fit", False
    )
    shard: str | None = option(None, MACHINE, "K/N", "run the Kth of N parts of the plan", False)
    brokers: int = option(1, MACHINE, "N", "1, or 3 for a Kafka cluster and its faults")
    servers: str | None = option(None, MACHINE, "WAY", "force one way to get servers")
    folder: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.command, str) or not (self.command or self.commands):
            raise BadInput("Give the pipeline's command as separate words, after `--`.")
        self._set("command", [self._as_word(word) for word in self.command])
        self._set("claim", str(self.claim))
        for listed in (f.name for f in fields(self) if f.metadata.get("form", "").endswith(",...")):
            if isinstance(value := getattr(self, listed), str):
                self._set(listed, names_in(value))
        for name in _LISTS:
            if isinstance(value := getattr(self, name), str):
                self._set(name, [value])
        for name in ("setup", "health"):
            if isinstance(value := getattr(self, name), str):
                self._set(name, placeholders.as_words(value))
        # Unsynced writes must be recorded from the start, so to name such a fault asks for that.
        named = (*self.only, *(self.replay or ()))
        if any(link.startswith("power-loss") for name in named for link in name.split("~")):
            self._set("power_loss", True)
        self._check_ends()
        self._check_numbers()
        self._check_names()

    @property
    def directory(self) -> Path:
        """Where its commands run, and what its paths are relative to."""
        return self.origin.path.absolute().parent if self.origin else Path()

    @property
    def processes(self) -> Mapping[str, Sequence[str]]:
        """Each command by its name. The only one has none."""
        if len(self.commands) > 1:
            return self.commands
        return {"": next(iter(self.commands.values()), self.command)}

    @cached_property
    def sources(self) -> Sequence[InputSpec]:
        file = None if self.input is None else os.fspath(self.input)
        resource = self.from_ or "kafka"
        only = InputSpec(
            resource=resource, file=file, partition_by=self.partition_by, is_strict=True
        )
        return self.inputs or [only]

    @cached_property
    def targets(self) -> Sequence[OutputSpec]:
        """An option holds for each output that does not say otherwise."""
        return [
            replace(
                output,
                resource=output.resource or self._only_database(),
                key=output.key or self.key,
                ignore=[*output.ignore, *self.ignore],
                table=output.table or self.table,
                claim=output.claim or self.claim,
                keyed=output.keyed or self.keyed,
                ordered=output.ordered or self.ordered,
            )
            for output in self.outputs or [OutputSpec(resource=self.to)]
        ]

    @cached_property
    def resources(self) -> dict[str, str]:
        """The store of each resource, by its name. To name one in a placeholder is enough."""
        stores = {store: store for store in store_names()} | dict(self.stores)
        named = [self.to, *(end.resource for end in (*self.outputs, *self.sources))]
        named += [*self.stores, *placeholders.resources_in(self._texts(), stores)]
        return {name: stores.get(name, name) for name in named if name}

    @cached_property
    def templates(self) -> dict[str, str]:
        """The text of each file to render."""
        try:
            return {
                name: (self.directory / name).read_bytes().decode(errors="surrogateescape")
                for name in self.render
            }
        except OSError as error:
            raise BadInput(f"Cannot render {error.filename}: {error.strerror}.") from None

    @property
    def allows_stalls(self) -> bool:
        return "stall" in self.allow or bool(self.health or self.restart_on_log)

    @property
    def shard_numbers(self) -> tuple[int, int] | None:
        if self.shard is None:
            return None
        found = re.fullmatch(r"([1-9]\d{0,3})/([1-9]\d{0,3})", str(self.shard))
        if not found or int(found[1]) > int(found[2]):
            raise BadInput(f"Write --shard as K/N with K from 1 to N, not as {self.shard}.")
        return int(found[1]), int(found[2])

    @property
    def narrowed_by(self) -> list[str]:
        given = {"budget": self.budget is not None, "only": self.only, "skip": self.skip}
        given |= {"replay": self.replay is not None}
        return [f"--{name}" for name, is_given in given.items() if is_given]

    def features_of(self, kind: type[BaseInput]) -> set[str]:
        """What is to be unkind in an input."""
        return {*kind.features, *({*kind.extras} & {*self.add})} - {*self.skip}

    @property
    def must_resume(self) -> bool:
        kills = {"kill", "kill-after", "kill-before"}
        may_kill = kills.intersection(self.only or kills).difference(self.skip)
        return bool(may_kill) and not self.stateless and self.replay is None

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _as_word(self, word: object) -> str:
        text = word if isinstance(word, str) else str(word)
        may_be_a_program = not self.origin and type(text) is str and len(text.split()) > 1
        return placeholders.Code(text) if may_be_a_program else text

    def _only_database(self) -> str:
        """That of a query which names none."""
        found = {name for name, store in self.resources.items() if output_class(store).takes_query}
        if len(found) != 1:
            raise BadInput('Say where the query is to run, as in postgres = { query = "..." }.')
        return found.pop()

    def _texts(self) -> Iterator[str]:
        runs = (source.run for source in self.sources)
        for command in (*self.processes.values(), self.setup, self.health, *runs):
            yield from command
        yield from (*self.env.values(), *self.templates.values())
        yield from (text for output in self.outputs for text in (output.catalog or {}).values())

    def _check_ends(self) -> None:
        if not self.to and not self.outputs:
            raise BadInput("Name the store that the pipeline writes to, with --to.")
        if self.to and self.outputs:
            raise BadInput("Give either `to` or [[output]] tables.")
        if self.inputs and (self.from_ or self.input or self.partition_by):
            raise BadInput("With [[input]] tables, `from` and `partition_by` have no meaning.")
        if any((self.workload is None) == (source.file is None) for source in self.sources):
            if self.inputs:
                raise BadInput("Give either a `workload`, or a `file` for each input.")
            raise BadInput("Give either --workload, or --input with --key.")
        if self.input is not None and not self.key and not self.outputs:
            raise BadInput("--input needs --key COLUMN, which identifies a row of the output.")
        if self.workload is not None and (self.key or self.partition_by):
            raise BadInput("--key and --partition-by go with --input. A workload has its own.")
        for name, store in self.resources.items():
            if store not in (stores := store_names()):
                raise BadInput(f"No store is called {store!r}; choose from {', '.join(stores)}.")
            if not _RESOURCE_NAME.fullmatch(name) or (name in stores and name != store):
                raise BadInput(f"A {store} resource cannot be called {name!r}.")

    def _check_numbers(self) -> None:
        for name in ("instances", "deadline", "settle", "outage", "rate", "lanes"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise BadInput(f"--{name} must be above 0, not {value}.")
        for name in ("budget", "seed", "watch", "redelivery"):
            if not 0 <= (getattr(self, name) or 0) < 2**63:
                raise BadInput(f"--{name} cannot be {getattr(self, name)}.")
        if self.brokers not in (1, 3):
            raise BadInput(f"--brokers is 1 or 3, not {self.brokers}.")
        if self.power_loss and len(self.processes) > 1:
            raise BadInput("--power-loss is for one command, since several share their folder.")
        if self.shard_numbers and self.replay is not None:
            raise BadInput("--shard splits a plan, and --replay has none.")

    def _check_names(self) -> None:
        for claim in {output.claim for output in self.targets} - {*CLAIMS}:
            raise BadInput(f"No claim is called {claim!r}; choose from {', '.join(CLAIMS)}.")
        if unknown := {*self.allow} - {"stall"}:
            raise BadInput(f"--allow takes `stall`, not {unknown.pop()!r}.")
        if unknown := {*self.add} - {*EXTRAS}:
            raise BadInput(f"--add takes {', '.join(EXTRAS)}, not {unknown.pop()!r}.")
        families = [family.name for family in catalogue.families()]
        for name in (*self.only, *self.require, *({*self.skip} - {*FEATURES})):
            if name not in families:
                raise BadInput(f"No fault is called {name!r}; choose from {', '.join(families)}.")
        for text in self.replay or ():
            catalogue.parse(text, [*self.resources, "disk"], commands=self.commands)
        outputs = list(map(str, self.targets))
        for known in map(Known.parse, self.known):
            if known.output and known.output not in outputs:
                meant = nearest(known.output, outputs)
                raise BadInput(f"No output is called {known.output!r}; the nearest is {meant!r}.")
