"""What every driver provides, and the options that many declare."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from benchpy.drivers import DRIVER_CLASSES, get_driver
from benchpy.model.attributes import Quantization
from benchpy.model.errors import InputError, Skipped
from benchpy.model.operation import Passing
from benchpy.model.plan import Plan
from benchpy.model.problem import OptionKey, Options, OptionValues, Problem
from benchpy.model.shapes import Dims
from benchpy.model.tags import SPECIAL_TAGS, letter_tag
from benchpy.parsers.attribute_options import POST_OPS, SCALES
from benchpy.parsers.grammar import Grammar
from benchpy.parsers.log.call import LoggedCall
from benchpy.parsers.older import after_output_scale
from benchpy.parsers.options import OFFSET, OLD_OUTPUT_SCALE, Option, Scope
from benchpy.parsers.values import BOOLEAN, COUNT, DIMS, DTYPE, TAG, Choice, Each

LoggedOptions = dict[OptionKey[Any], str]  # an empty text leaves the option's default
# Where a driver has no option of a template field's name, this one stands in.
_STAND_INS = {"sdt": "dt", "dt": "sdt", "cfg": "dt", "flags": "oflag", "stag": "tag"}


class Driver(Grammar, ABC):
    descriptor_form: ClassVar[str]  # for --help
    example: ClassVar[str]  # arguments, for --help; the tests run it
    is_in_benchdnn: ClassVar[bool] = True  # with an implementation for CPUs
    memory_bound: ClassVar[bool] = False  # tables lead with GB/s, not GFLOP/s
    log_names: ClassVar[tuple[str, ...]]  # the primitive's names in verbose logs, less any `_v2`
    # The options in benchdnn's --perf-template=csv, on which spreadsheets depend.
    csv_columns: ClassVar[tuple[str, ...]]
    # Parts of its implementations' names, where nothing else in that CSV tells two drivers apart.
    impl_marks: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        DRIVER_CLASSES[cls.__module__.removeprefix("benchpy.drivers.")] = cls

    def check(self, options: Options, shape: Any) -> None:
        """By default, every tag must suit the shape's rank. The first is the source's."""
        check_tags(self.shapes.rank(shape), *self.own_tags(options))

    @abstractmethod
    def plan(self, problem: Problem) -> Plan:
        """What to run and what must come out. Raises `Skipped` for a meaningless combination."""

    def plan_with_offsets(self, problem: Problem) -> Plan:
        """The plan as the library is asked for it: with the sub-memories of --offset."""
        plan = self.plan(problem)
        if not problem[OFFSET]:
            return plan
        tensors = plan.operation.by_name
        for name, _ in problem[OFFSET]:
            if name not in tensors:
                raise Skipped(f"--offset names {name}, but this problem has {', '.join(tensors)}")
            if tensors[name].passing is Passing.HOST_SCALAR:
                raise Skipped(f"{name} is a host scalar, which has no offset")
        offsets = dict(problem[OFFSET])
        for output in (tensor for tensor in tensors.values() if tensor.shares):
            given = {offsets[name] for name in (output.name, output.shares) if name in offsets}
            if len(given) > 1:
                raise Skipped(f"in-place needs one offset for {output.shares} and {output.name}")
            offsets |= {name: n for name in (output.name, output.shares) for n in given}
        return replace(plan, operation=replace(plan.operation, offsets=tuple(offsets.items())))

    def reference_key(self, problem: Problem) -> Hashable:
        """What problems have in common if they differ only in layouts, and so share a reference.

        It is None for products, whose references remember their sums themselves.
        """
        if not self.memory_bound:
            return None
        words = problem.options.text.split()
        return problem.shape, *(word for word in words if not word.startswith(self._layout_words))

    @cached_property
    def _layout_words(self) -> tuple[str, ...]:
        tags = [option for option in self.own_options if option.item_kind is TAG]
        return tuple(f"--{option.name}=" for option in (*tags, STRIDES, INPLACE))

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        """A logged call's options, but for attributes and --dir. It may mend the descriptor."""
        raise NotImplementedError  # only drivers with `log_names` are asked

    def digest_of_files(self, problem: Problem) -> str:
        """A text that changes with the files that a problem's line names."""
        return ""

    def modernize(self, values: OptionValues) -> None:
        """Restates oneDNN 2's output scale, which came after the bias, in today's attributes."""
        if not (scale := values[OLD_OUTPUT_SCALE]):
            return
        values[OLD_OUTPUT_SCALE] = None
        if POST_OPS not in values or SCALES not in values:
            raise InputError(f"{self.name} has no output scale")
        argument = self.argument_for_output_scale(values, scale)
        if argument and not values[SCALES]:
            values[SCALES] = (Quantization(argument, scale.policy, "f32", scale.value),)
        elif scale.value != 1:
            values[POST_OPS] = after_output_scale(scale, values[POST_OPS])

    def argument_for_output_scale(self, values: OptionValues, scale: Quantization) -> str | None:
        """The tensor whose scale does the same work. Without one, a post-op has to do it."""
        return None

    def option_for_column(self, column: str) -> Option[Any] | None:
        """The option that a field of benchdnn's templates, such as %sdt%, stands for."""
        options = {option.name: option for option in self.problem_options}
        return options.get(column) or options.get(_STAND_INS.get(column, ""))

    def __reduce__(self) -> tuple[Callable[[str], "Driver"], tuple[str]]:
        """Pickles by name: problems refer to their driver, of which each process has one."""
        return get_driver, (self.name,)


def direction_option(*directions: str) -> Option[str]:
    """Declares --dir, which `DIR` reads. The first direction is the default."""
    return Option(DIR.name, Choice("direction", directions), directions[0], "Propagation kind.")


def tag_option(name: str, default: str, of: str, always_printed: bool = False) -> Option[str]:
    return Option(name, TAG, default, f"Layout of {of}.", always_printed=always_printed)


def strides_option(*parts: str) -> Option[tuple[Dims, ...]]:
    """Declares --strides, which `STRIDES` reads."""
    description = "Strides in place of a tag; leave a part empty for none."
    return Option(STRIDES.name, Each(DIMS, parts, broadcast=False), "", description)


DIR: OptionKey[str] = OptionKey("dir")
STRIDES: OptionKey[tuple[Dims, ...]] = OptionKey("strides")
MB = Option("mb", COUNT, "0", "Minibatch, in place of the descriptor's.", Scope.SHAPE)
END_TYPES = Option("dt", Each(DTYPE, ("SRC", "DST")), "f32", "Data types; one serves both.")
INPLACE = Option("inplace", BOOLEAN, "false", "Write the result over the source.")


def is_forward(direction: str) -> bool:
    return direction.startswith("FWD")


def forward_kind(direction: str) -> str:
    """The prop kind of a forward problem, or of a backward problem's forward pass."""
    return "forward_inference" if direction == "FWD_I" else "forward_training"


def check_layout(
    what: str, rank: int, tag: str, strides: Dims = (), usual_tag: str = "any"
) -> None:
    """Raises `InputError` unless the tag or the strides suit a tensor of that rank."""
    if not strides:
        try:
            letter_tag(tag, rank)
        except InputError as error:
            raise InputError(f"{what}: {error}") from None
    elif tag != usual_tag:
        raise InputError(f"{what} has both a tag ({tag}) and strides; give one")
    elif len(strides) != rank:
        raise InputError(f"{what} has {rank} dimensions, but {len(strides)} strides")


def check_tags(rank: int, source: str, *others: str, may_be_undef: bool = False) -> None:
    """Checks tags against a rank. The source's must be definite, since the others follow it."""
    if source in SPECIAL_TAGS:
        raise InputError(f"the source needs a definite layout, such as abx, and not {source}")
    if "undef" in others and not may_be_undef:
        raise InputError("tag undef would leave a tensor out; with any, the library chooses")
    for tag in (source, *others):
        check_layout("the descriptor does not suit the tags", rank, tag)
