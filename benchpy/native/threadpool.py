"""The pool of Python threads that a threadpool build of oneDNN is given.

To the library it is a C++ `threadpool_iface`, which is a pointer to a table of functions.
"""

import ctypes
from collections.abc import Callable, Sequence
from statistics import median
from threading import Lock, Thread
from time import perf_counter_ns
from typing import Any

_Getter = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p)
_ParallelFor = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
_Invoker = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
_SYNCHRONOUS = 0
_PROBES = 50


class _StdFunction(ctypes.Structure):
    """std::function in libstdc++. Its invoker takes the object, and each argument by reference."""

    _fields_ = (
        ("closure", ctypes.c_void_p * 2),
        ("manager", ctypes.c_void_p),
        ("invoker", _Invoker),
    )


class ThreadPool:
    """A pool in which the calling thread does the first share of the work, and others the rest."""

    NAME = "benchpy's Python threads"

    def __init__(self, size: int, prepare_thread: Callable[[int], None]):
        """Starts the threads. Each calls `prepare_thread` with its number before any work."""
        self.size, self._is_in_parallel = size, False
        self._parallel_calls = self._getter_calls = 0
        self._threads = [_PoolThread(number, size, prepare_thread) for number in range(1, size)]
        prepare_thread(0)
        self._callbacks: Sequence[Any] = (  # in the order of the class's virtual functions
            _Getter(lambda _: self._answer(size)),  # get_num_threads
            _Getter(lambda _: self._answer(self._is_in_parallel)),  # get_in_parallel
            _ParallelFor(self._parallel_for),
            _Getter(lambda _: self._answer(_SYNCHRONOUS)),  # get_flags
            _Getter(lambda _: 0),  # wait, in the versions that have it
        )
        addresses = (ctypes.cast(callback, ctypes.c_void_p) for callback in self._callbacks)
        self._table = (ctypes.c_void_p * len(self._callbacks))(*addresses)
        self._object = ctypes.pointer(self._table)
        self.address = ctypes.addressof(self._object)

    def _answer(self, value: int) -> int:
        self._getter_calls += 1
        return value

    def _parallel_for(self, _: int, count: int, function: int) -> None:
        self._parallel_calls += 1
        threads = self._threads[: max(count - 1, 0)]
        self._is_in_parallel = True
        for thread in threads:
            thread.start(function, count)
        _do_share(function, count, 0, self.size)
        for thread in threads:
            thread.wait()
        self._is_in_parallel = False

    def cost_ns(self, execute: Callable[[], None]) -> int:
        """The pool's part in the time of `execute`: as many calls of it, with no work in them."""
        self._parallel_calls = self._getter_calls = 0
        execute()
        parallel_calls, getter_calls = self._parallel_calls, self._getter_calls
        getter, _, parallel_for, *_ = self._callbacks
        no_work = _StdFunction(invoker=ctypes.cast(ctypes.CDLL(None).labs, _Invoker))
        idle = self.address, self.size, ctypes.addressof(no_work)
        return round(
            parallel_calls * _typical_ns(parallel_for, *idle)
            + getter_calls * _typical_ns(getter, None)
        )


class _PoolThread:
    def __init__(self, number: int, size: int, prepare_thread: Callable[[int], None]):
        self._work = 0, 0
        self._has_work, self._is_done = Lock(), Lock()  # cheaper than events
        self._has_work.acquire()
        self._is_done.acquire()
        Thread(target=self._serve, args=(number, size, prepare_thread), daemon=True).start()

    def start(self, function: int, count: int) -> None:
        self._work = function, count
        self._has_work.release()

    def wait(self) -> None:
        self._is_done.acquire()

    def _serve(self, number: int, size: int, prepare_thread: Callable[[int], None]) -> None:
        prepare_thread(number)
        while self._has_work.acquire():
            _do_share(*self._work, number, size)
            self._is_done.release()


def _do_share(function: int, count: int, first: int, step: int) -> None:
    invoke, total = _StdFunction.from_address(function).invoker, ctypes.byref(ctypes.c_int(count))
    for index in range(first, count, step):
        invoke(function, ctypes.byref(ctypes.c_int(index)), total)


def _typical_ns(function: Callable[..., object], *arguments: Any) -> float:
    times = []
    for _ in range(_PROBES):
        start = perf_counter_ns()
        function(*arguments)
        times.append(perf_counter_ns() - start)
    return median(times)
