"""Small operators and functions for the harness to drive."""

from operator import itemgetter

from rig.engine import CoProcessFunction, ProcessFunction, TumblingWindow
from rig.harness import (
    KeyedOneInputOperatorHarness,
    keyed_co_process_function_harness,
    keyed_process_function_harness,
)

first = itemgetter(0)


class Count(ProcessFunction):
    """Counts by key, and reports the count again a second later, in both kinds of time."""

    def open(self, ctx):
        self.count = ctx.value_state("count")

    def process(self, value, ctx, out):
        self.count.set(self.count.get(0) + 1)
        out.emit((ctx.key, self.count.get()))
        if ctx.timestamp is not None:
            ctx.register_event_timer(ctx.timestamp + 1000)
        ctx.register_processing_timer(ctx.clock() + 1000)

    def on_event_timer(self, timestamp, ctx, out):
        out.emit(("event", ctx.key, self.count.get()))

    def on_processing_timer(self, timestamp, ctx, out):
        out.emit(("clock", ctx.key, self.count.get()))


class Enrich(CoProcessFunction):
    """Joins each left record to the latest right one with its key."""

    def open(self, ctx):
        self.latest = ctx.value_state("latest")

    def process_left(self, value, ctx, out):
        out.emit((*value, self.latest.get()))

    def process_right(self, value, ctx, out):
        self.latest.set(value[1])
        ctx.register_event_timer((ctx.timestamp or 0) + 100)

    def on_event_timer(self, timestamp, ctx, out):
        self.latest.clear()


def counter(**options):
    return keyed_process_function_harness(Count(), lambda value: value, **options)


def enricher():
    return keyed_co_process_function_harness(Enrich(), first, first)


def add_amount(total, value):
    return total + value[1]


def sum_window(size=1000, **options):
    window = TumblingWindow(size, first, int, add_amount, late="late", **options)
    return KeyedOneInputOperatorHarness(window).register_side_output("late")
