"""The two kinds of error that users meet."""

from collections.abc import Iterable
lazy import difflib
lazy import traceback

RESUME_HINT = "Finished refits are kept: add --resume to the same command to go on."


class UserError(ValueError):
    """A mistake in the input. The message names the cause and the way on; no traceback is needed."""


class PluginError(RuntimeError):
    """An exception in a plugin. The message holds its traceback, so it survives a trip from a worker."""


class WorkerDied(PluginError):
    """A worker's process ended in the middle of a task."""

    @classmethod
    def by(cls, status: str) -> WorkerDied:
        """From its exit status, where that is known."""
        killed = not status or "SIGKILL" in status
        cause = "a crash or a lack of memory" if killed else "a crash in compiled code, or os._exit"
        ending = f" with {status}" if status else ""
        return cls(f"A worker process ended{ending}, which points to {cause}. {RESUME_HINT * killed}".strip())


def unknown(what: str, name: object, valid: Iterable[str]) -> UserError:
    """The error for a name that does not exist, with the nearest one that does if it is at all alike."""
    names = {choice.lower(): choice for choice in valid}
    if not names:
        return UserError(f"Unknown {what} '{name}': there are none.")
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    guess = f" Did you mean '{names[nearest[0]]}'?" if nearest else ""
    listing = f" Choose from: {', '.join(names.values())}." if len(nearest) < len(names) <= 30 else ""
    return UserError(f"Unknown {what} '{name}'.{guess}{listing}")


def blame(context: str, error: BaseException) -> Exception:
    """The error to raise for one that came out of a plugin, traced from the plugin's own frame."""
    if isinstance(error, UserError):
        return UserError(f"{context}: {error}")
    if isinstance(error, MemoryError):
        return UserError(f"{context}: out of memory. {error}".strip())
    frame = error.__traceback__ and error.__traceback__.tb_next  # the first is the one that caught it
    while frame is not None and frame.tb_frame.f_code.co_filename.startswith("<frozen"):
        frame = frame.tb_next
    report = traceback.TracebackException(type(error), error, frame)
    for place, (running, line) in enumerate(traceback.walk_tb(frame)):
        if running.f_code.co_filename == "<dynamic-code>":  # cloudpickle's name for a file, on a worker
            file = running.f_globals.get("__file__", "<dynamic-code>")
            report.stack[place] = traceback.FrameSummary(file, line, running.f_code.co_name)
    trace = "".join(report.format()).rstrip()
    hint = "\n`past` is read-only: change a .copy() of the array." if "read-only" in str(error) else ""
    return PluginError(f"{context}:\n{trace}{hint}")
