"""Reject the one record that a stage cannot process, and keep failures of the machine out of its output."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from vernacorpus_core.errors import UserError
from vernacorpus_curation.readers.record import BROKEN_RECORD, RecordError
from vernacorpus_curation.stages.runner import StageOutput

WORKER_CRASH = "worker_crash"
# These describe the machine, the installation or the plan, whichever record they interrupt.
_ENVIRONMENT_ERRORS = (MemoryError, OSError, ImportError, SystemError, UserError)


@dataclass(frozen=True, slots=True)
class RecordGuard[Item, Result]:
    """Wraps a stage's batch function. Pass `isolate=True` to the runner for a stage that uses one."""

    output: StageOutput
    process_batch: Callable[[Sequence[Item]], list[Result]]
    # Returns a name that is unique in the task, such as the file and position.
    get_name: Callable[[Item], str]
    reject_item: Callable[[Item, RecordError], Result]
    # Processes an input that is known to be valid. If that fails too, the installation is at fault.
    run_self_test: Callable[[], object]

    def process_items(self, items: Sequence[Item]) -> list[Result]:
        if not self.output.is_recovering:
            try:
                return self.process_batch(items)
            except Exception:
                # Processing each item alone shows whether the error recurs, and for which item.
                pass
        self.run_self_test()
        results = [result for item in items for result in self._process_item(item)]
        self.output.mark_current_record("")
        return results

    def _process_item(self, item: Item) -> list[Result]:
        name = self.get_name(item)
        if cause := self.output.fatal_records.get(name):
            return [self.reject_item(item, RecordError(reason=WORKER_CRASH, detail=f"its worker failed: {cause}"))]
        self.output.mark_current_record(name)
        try:
            return self.process_batch([item])
        except _ENVIRONMENT_ERRORS:
            raise
        except Exception as error:
            return [self.reject_item(item, RecordError(reason=BROKEN_RECORD, detail=ascii(error)[:200]))]
