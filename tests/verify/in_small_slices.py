"""Prints the smoke problems that fail once every slice is tiny, and the drivers that cut none.

Run as a program, since the library must be loaded before numpy.
"""

import json
import mmap
import tempfile

from benchpy.native.backend import open_library
from benchpy.native.effective_isa import effective_isa
from tests.ukernel import ukernel_library

API = open_library(ukernel_library())

from benchpy.drivers import driver_summaries, get_driver  # noqa: E402
from benchpy.model.settings import Mode, Settings  # noqa: E402
from benchpy.model.status import FAILURES  # noqa: E402
from benchpy.native.status_page import StatusPage  # noqa: E402
from benchpy.parsers.batch import Batch  # noqa: E402
from benchpy.ref import conv  # noqa: E402
from benchpy.verify import packing, slices, values  # noqa: E402
from benchpy.worker.messages import Allowance  # noqa: E402
from benchpy.worker.service import Service  # noqa: E402
from tests.support import GRAPH_DRIVERS  # noqa: E402


def main():
    with tempfile.TemporaryFile() as page:
        page.truncate(mmap.PAGESIZE)
        service = Service(API, StatusPage.of_file(page.fileno()))
    slices._IN_CACHE, slices._IN_MEMORY, packing._SLAB, conv._PATCH_ELEMENTS = 64, 96, 256, 128
    values.LARGEST_HELD = 32
    failures, cut = {}, {}
    has_bf16 = effective_isa(API.library).startswith(("avx512", "avx10"))
    for name in driver_summaries():
        for problem in list(Batch(get_driver(name), ["--batch=smoke"]))[::3]:
            if name in GRAPH_DRIVERS and "bf16" in str(problem) and not has_bf16:
                continue  # the library refuses such a graph by ending the process
            task = str(problem), Settings(mode=Mode.VERIFY)
            (outcome,) = service.verify([task], Allowance(2**33, ".", cores=2))
            if outcome.status in FAILURES:
                failures[str(problem)] = outcome.reason
            elif outcome.status == "passed":
                plan = get_driver(name).plan(problem)
                cut[name] = cut.get(name) or len(list(slices.slices(plan.splits, plan.shapes))) > 1
    print(json.dumps({"failures": failures, "uncut": [name for name in cut if not cut[name]]}))


main()
