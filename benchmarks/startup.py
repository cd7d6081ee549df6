"""From no data directory to the first answered query: our recipe, beside the stock configuration.

Both sides run the same program. Ours copies a data directory, and a JVM class archive, that its
first start left in the cache. `uncached_seconds` is one start of ours without those.
"""

import json
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from rig.servers.process import ProcessHost
from rig.servers.recipes.cassandra import Cassandra
from rig.servers.recipes.kafka import Kafka
from rig.servers.recipes.mysql import MySQL
from rig.servers.recipes.postgres import Postgres

ROUNDS = 3
JVM_TUNING = ("-XX:TieredStopAtLevel", "-XX:+UseSerialGC", "-XX:-UsePerfData")


def without(command, *prefixes):
    return [word for word in command if not word.startswith(prefixes)]


def stock_jvm(command):
    java, *rest = without(command, *JVM_TUNING)
    return [java, "-XX:+UseG1GC", *rest]


class StockKafka(Kafka):
    """Keeps only what one node on loopback cannot do without."""

    def files(self, site):
        files = super().files(site)
        needed = ("process.", "node.", "voters", "listener", "log.dirs", "replication", "min.isr")
        lines = files["server.properties"].splitlines(keepends=True)
        kept = [line for line in lines if any(word in line.split("=")[0] for word in needed)]
        return files | {"server.properties": "".join(kept)}

    def setup(self, site):
        return stock_jvm(super().setup(site))

    def command(self, site):
        return stock_jvm(super().command(site))


class StockCassandra(Cassandra):
    def files(self, site):
        files = super().files(site)
        ours = json.loads(files["cassandra.yaml"])
        tuned = ("auto_snapshot", "key_cache_size", "counter_cache_size")
        settings = {name: value for name, value in ours.items() if name not in tuned}
        settings |= {"num_tokens": 16, "commitlog_sync": "periodic", "commitlog_sync_period": "10s"}
        return files | {"cassandra.yaml": json.dumps(settings)}

    def command(self, site):
        tuning = "skip_", "ring_delay", "superuser_", "shutdown_", "memtable.", "disable_"
        return without(stock_jvm(super().command(site)), *(f"-Dcassandra.{w}" for w in tuning))


class StockMySQL(MySQL):
    TUNING = ("--innodb", "--loose-innodb", "--loose-auto", "--tls", "--skip-log", "--performance")

    def setup(self, site):
        return without(super().setup(site), *self.TUNING)

    def command(self, site):
        return without(super().command(site), *self.TUNING)


class StockPostgres(Postgres):
    def setup(self, site):
        return without(super().setup(site), "--no-sync")

    def command(self, site):
        return without(super().command(site), "--fsync", "--max_", "--dynamic")


class UncachedHost(ProcessHost):
    def _plant_seed(self):
        Path(self.site.data).mkdir(mode=0o700)
        if (setup := self.recipe.setup(self.site)) and self._run(setup).wait():
            raise self.failure("could not initialise its data directory")


def seconds_to_answer(host, recipe):
    with ExitStack() as cleanup:
        start = time.perf_counter()
        host(recipe, cleanup).start()
        return time.perf_counter() - start


def compare(stock):
    ours = stock.__base__
    sides = [(ProcessHost, ours()), (UncachedHost, stock())]
    seconds_to_answer(*sides[0])  # Fills the cache, and loads the driver for every side.
    rounds = [[seconds_to_answer(*side) for side in sides] for _ in range(ROUNDS)]
    cached, untuned = map(median, zip(*rounds, strict=True))
    uncached = seconds_to_answer(UncachedHost, ours())
    return {
        "name": f"startup/{ours.name}",
        "ratio": untuned / cached,
        "seconds": round(cached, 2),
        "uncached_seconds": round(uncached, 2),
        "stock_seconds": round(untuned, 2),
    }


def run():
    yield from map(compare, (StockKafka, StockCassandra, StockMySQL, StockPostgres))
