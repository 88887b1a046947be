"""Failures that are not faults in sslax. The command prints each as one line."""


class InputError(ValueError):
    """A config, a dataset or a run folder cannot be used as it is."""


class DivergenceError(FloatingPointError):
    """Training produced an infinity or a NaN."""


class Interrupted(KeyboardInterrupt):
    """A signal stopped training, after a checkpoint was saved."""

    def __init__(self, signal_number: int, step: int) -> None:
        super().__init__(f"stopped and saved at step {step:,}; the same command resumes")
        self.signal_number = signal_number
