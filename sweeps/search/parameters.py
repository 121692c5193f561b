"""A sweep's dials as the parameters of an Optuna study."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial, Trial

from sweeps.space.candidate import Candidate
from sweeps.space.dial import Dial
from sweeps.space.dial_set import DialSet


class Parameters:
    """Converts between candidates and trials' parameters.

    Optuna fixes a parameter's choices for the life of a study. Where an extension changes those of the `earlier`
    trials, the parameter goes on under another name, such as "style (2)".
    """

    def __init__(self, dials: DialSet, earlier: Sequence[FrozenTrial] = ()) -> None:
        self.dials = dials
        taken = {name: each for trial in earlier for name, each in trial.distributions.items()}
        wanted = {name: each for dial in dials for name, each in dial.distributions().items()}
        self._names = {name: _free_name(name, each, taken) for name, each in wanted.items()}
        self.distributions = {self._names[name]: each for name, each in wanted.items()}

    def of(self, candidate: Candidate) -> dict[str, Any]:
        """The parameters that a trial of this candidate has."""
        every = {self._names[name]: value for dial in self.dials for name, value in dial.params(candidate).items()}
        used: dict[str, Any] = {}
        self._choose(lambda name: used.setdefault(name, every[name]))
        return used

    def candidate(self, params: Mapping[str, Any]) -> Candidate:
        return self._choose(params.__getitem__)

    def suggest(self, trial: Trial) -> Candidate:
        """Have the trial's sampler set each dial that applies."""

        def suggested(name: str) -> Any:
            each = self.distributions[name]
            if isinstance(each, IntDistribution):
                return trial.suggest_int(name, each.low, each.high, step=each.step)
            assert isinstance(each, CategoricalDistribution)
            return trial.suggest_categorical(name, each.choices)

        return self._choose(suggested)

    def turned(self, candidate: Candidate, dial: Dial[Any], choose: Callable[[str], Any]) -> Candidate:
        """The candidate with this dial set by `choose`, which gives a parameter's value by its name."""
        return candidate | {dial.name: dial.choose(lambda name: choose(self._names[name]), candidate)}

    def _choose(self, choose: Callable[[str], Any]) -> Candidate:
        candidate = Candidate()
        for dial in self.dials:
            candidate = self.turned(candidate, dial, choose)
        return candidate


def _free_name(name: str, wanted: BaseDistribution, taken: Mapping[str, BaseDistribution]) -> str:
    def fits(earlier: BaseDistribution) -> bool:
        return earlier == wanted or (isinstance(earlier, IntDistribution) and isinstance(wanted, IntDistribution))

    names = (name if number == 1 else f"{name} ({number})" for number in count(1))
    return next(each for each in names if fits(taken.get(each, wanted)))
