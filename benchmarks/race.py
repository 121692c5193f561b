"""Regret against calls for the race and its peers, on recorded results and on simulated curves.

    python benchmarks/race.py FOLDER [--figure docs/images/regret.png]

FOLDER holds capo_*.csv and re2_*.csv, each a full rectangle of `prompt,question,correct` rows. Regret is the best
prompt's accuracy on all the questions minus the chosen prompt's, in points.

The files are per-question GSM8K results that finitearth/capo (2b09caa) and Tebmer/Rereading-LLM-Reasoning (0dbad50)
publish under Apache-2.0. The race's constants were chosen on the six capo files of seeds 42 and 43, with other
shuffles, and on the simulated curves, with other draws. The files of seed 44 and the re2 files played no part.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from simulated import CURVES, STEPS, Matrix, outcomes, print_table, replay

from sweeps.racing import Race
from sweeps.racing.policy import WaveRace

# A policy takes a shuffled matrix and the shuffle's number.
Policy = Callable[[Matrix, int], peers.Outcome]

SHARES = (0.06, 0.10, 0.15, 0.22, 0.30)
TARGET_SHARES, TARGET_REGRET = (0.10, 0.22), 0.5
UNTUNED = "s44"
RACE, SWEEP, HALVING, EQUAL = "race", "race, as in a sweep", "plain halving", "equal shares"


@dataclass(frozen=True)
class Point:
    policy: str
    setting: str
    share: float
    regrets: Matrix
    """Files by shuffles."""


def racing(share: float, kind: type[Race] = Race, *, curve: bool = False) -> Policy:
    def run(matrix: Matrix, _: int) -> peers.Outcome:
        contest = replay(matrix, int(share * matrix.size), range(len(matrix)) if curve else None, kind=kind)
        return contest.winner, contest.calls

    return run


def budgeted(policy: str, share: float) -> Policy:
    if policy == EQUAL:
        return lambda matrix, _: peers.equal_shares(matrix, share)
    return racing(
        share, peers.PlainHalving if policy == HALVING else WaveRace if policy == SWEEP else Race, curve=policy == SWEEP
    )


def pruners() -> Iterator[tuple[str, str, Policy]]:
    for least, factor in (4, 8), (8, 4), (16, 2):
        setting = f"min_resource={least}, reduction_factor={factor}"
        yield "Optuna Hyperband", setting, lambda m, i, a=least, b=factor: peers.hyperband(m, a, b, str(i))
    for first, startup in (16, 1), (32, 1), (32, 5):
        setting = f"first check at {first}, n_startup_trials={startup}"
        yield "Optuna median", setting, lambda m, _, a=first, b=startup: peers.median(m, a, b)
    for threshold in 0.5, 0.2:
        setting = f"first check at 16, p_threshold={threshold}"
        yield "Optuna Wilcoxon", setting, lambda m, _, p=threshold: peers.wilcoxon(m, 16, p)


def measure(name: str, setting: str, policy: Policy, samples: list[list[Matrix]]) -> Point:
    regrets, shares = np.zeros((2, len(samples), len(samples[0])))
    for file, shuffle in np.ndindex(regrets.shape):
        matrix = samples[file][shuffle]
        winner, calls = policy(matrix, file * regrets.shape[1] + shuffle)
        regrets[file, shuffle] = 100 * (matrix.mean(1).max() - matrix[winner].mean())
        shares[file, shuffle] = calls / matrix.size
    return Point(name, setting, float(shares.mean()), regrets)


def shuffled(paths: list[Path], count: int, rng: np.random.Generator) -> list[list[Matrix]]:
    tables = [pd.read_csv(path).pivot(index="prompt", columns="question", values="correct") for path in paths]
    matrices = [table.to_numpy(float) for table in tables]
    return [[rng.permutation(rng.permutation(matrix), axis=1) for _ in range(count)] for matrix in matrices]


def standard_error(regrets: Matrix) -> float:
    """Over shuffles, for these files."""
    return float(np.sqrt(regrets.var(1, ddof=1).mean() / regrets.size))


def summary(regrets: Matrix) -> str:
    return f"{regrets.mean():.2f} ± {standard_error(regrets):.2f}" if regrets.size else "no files"


def on_capo(paths: list[Path], shuffles: int, pruner_shuffles: int, rng: np.random.Generator) -> list[Point]:
    samples, untuned = (
        shuffled(paths, max(shuffles, pruner_shuffles), rng),
        np.array([UNTUNED in p.name for p in paths]),
    )
    plan = {RACE: SHARES, SWEEP: TARGET_SHARES, HALVING: SHARES, EQUAL: (*SHARES, 0.4, 0.5)}
    ours, theirs = [s[:shuffles] for s in samples], [s[:pruner_shuffles] for s in samples]
    points = [measure(name, "", budgeted(name, share), ours) for name, shares in plan.items() for share in shares]
    points += [measure(*pruner, theirs) for pruner in pruners()]
    print_table(
        f"{len(paths)} capo files, {shuffles} shuffles each ({pruner_shuffles} for Optuna's pruners)",
        ["policy", "setting", "calls", "regret", "files tuned on", "other files"],
        (
            [p.policy, p.setting, f"{p.share:.0%}", *map(summary, (p.regrets, p.regrets[~untuned], p.regrets[untuned]))]
            for p in points
        ),
    )
    return points


def side_by_side(title: str, names: list[str], samples: list[list[Matrix]], policies: list[str]) -> None:
    def rows() -> Iterator[list[str]]:
        for share in TARGET_SHARES:
            for policy in policies:
                regrets = measure(policy, "", budgeted(policy, share), samples).regrets
                yield [policy, f"{share:.0%}", summary(regrets), *(summary(row[None]) for row in regrets)]

    print_table(title, ["policy", "calls", "mean", *names], rows())


def draw(points: list[Point], path: Path) -> None:
    from matplotlib.figure import Figure

    styles = {
        RACE: ("#0072b2", "o", "-"),
        SWEEP: ("#56b4e9", "D", "none"),
        HALVING: ("#009e73", "s", "-"),
        EQUAL: ("#777777", "x", "-"),
        "Optuna Hyperband": ("#d55e00", "^", ":"),
        "Optuna median": ("#e69f00", "v", ":"),
        "Optuna Wilcoxon": ("#cc79a7", "P", ":"),
    }
    figure = Figure(figsize=(7.5, 4.4), layout="constrained")
    axes = figure.subplots()
    for policy, (colour, marker, line) in styles.items():
        series = sorted(
            (100 * p.share, p.regrets.mean(), standard_error(p.regrets)) for p in points if p.policy == policy
        )
        axes.errorbar(*zip(*series, strict=True), color=colour, marker=marker, linestyle=line, capsize=2, label=policy)
    axes.axhline(TARGET_REGRET, color="#bbbbbb", linewidth=1, zorder=0)
    axes.set(xlabel="Calls (% of every prompt on every question)", ylabel="Regret (points, ± one standard error)")
    axes.set(
        xlim=(0, None), ylim=(0, None), title="Accuracy lost to picking the wrong prompt, on recorded GSM8K results"
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shuffles", type=int, default=60, help="of each file")
    parser.add_argument("--pruner-shuffles", type=int, default=30, help="of each file, for Optuna's slower pruners")
    parser.add_argument("--draws", type=int, default=300, help="of each simulated curve")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--figure", type=Path, help="where to save regret against calls")
    options = parser.parse_args()
    capo, re2 = sorted(options.folder.glob("capo_*.csv")), sorted(options.folder.glob("re2_*.csv"))
    if not capo:
        parser.error(f"{options.folder} holds no capo_*.csv. --help describes the files.")
    if min(options.shuffles, options.pruner_shuffles, options.draws) < 2:
        parser.error("a standard error needs at least 2 shuffles and 2 draws")
    rng = np.random.default_rng(options.seed)

    points = on_capo(capo, options.shuffles, options.pruner_shuffles, rng)
    if options.figure:
        draw(points, options.figure)
    if re2:
        title = f"{len(re2)} re2 files, {options.shuffles} shuffles each"
        side_by_side(title, [p.stem for p in re2], shuffled(re2, options.shuffles, rng), [RACE, HALVING, EQUAL])
    curves = [[outcomes(curve, 300, rng) for _ in range(options.draws)] for curve in CURVES.values()]
    title = f"{len(STEPS)} simulated lengths on 300 questions, {options.draws} draws of each curve"
    side_by_side(title, list(CURVES), curves, [RACE, SWEEP, HALVING, EQUAL])


if __name__ == "__main__":
    main()
