"""Formats training results for the command line: with flag names, and in LIBLINEAR's wording."""

import math

import numpy as np

from swiftmargin._cli.console import Console, Summary
from swiftmargin._model_selection.metrics import is_scored_by_loss
from swiftmargin._model_selection.search import SearchResult
from swiftmargin._training.diagnosis import format_constant_model_warning
from swiftmargin._training.options import REGRESSOR_LOSSES, PenalizedOptions
from swiftmargin._training.results import FitResult
lazy from swiftmargin._sgd.perceptron import PerceptronResult


def warn_if_unconverged(
    result: FitResult | None, options: PenalizedOptions, console: Console, subject: str = "The fit"
) -> None:
    if result is None or result.converged:
        return
    cause = {
        "max_passes": f"it reached --max-passes={options.max_passes:g}. Increase that, or lower C",
        "max_seconds": f"it reached --max-seconds={options.max_seconds}. Increase that, or lower C",
    }.get(result.stop_reason, "the solver stalled. Increase --tol, lower C, or rescale the columns")
    console.warn(
        f"{subject} stopped at a relative gap of {result.gap.max():.2g}, above "
        f"--tol={options.tol:g}: {cause}. 'swiftmargin check' reports the problem's conditioning."
    )


def report_result(result: FitResult, settings: Summary, subject: str, console: Console) -> None:
    keys = ("converged", "objective", "gap", "solver", "stop_reason", "passes", "seconds", "rounds")
    console.report(
        settings | {key: getattr(result, key) for key in keys},
        f"Trained {subject} in {result.seconds:.2f} s: objective "
        f"{result.objective.sum():.7g}, relative gap {result.gap.max():.1e}",
    )


def report_fit(result: FitResult, options: PenalizedOptions, console: Console) -> None:
    settings = {"loss": options.loss, "C": options.C}
    report_result(result, settings, f"{options.loss} with C = {options.C:g}", console)
    warn_if_unconverged(result, options, console)
    if format_constant_model_warning(result, options):
        console.warn(
            "The optimal weights are zero for at least one class, so its score is constant. If "
            "that class is rare, use --class-weight balanced, -w or another --loss."
        )


def report_perceptron(result: PerceptronResult, console: Console) -> None:
    keys = ("error_rate", "stop_reason", "passes", "seconds", "separated")
    console.report(
        {key: getattr(result, key) for key in keys},
        f"Trained the perceptron in {result.seconds:.2f} s: {result.error_rate.max():.3%} "
        f"training error after {result.passes.max():g} passes",
    )
    if not result.separated:
        reason = result.stop_reason[np.argmax(result.error_rate)]
        cause = "the loss stalled" if reason == "stalled" else f"it reached --{reason}"
        console.warn(
            f"The data were not separated: {cause.replace('_', '-')}. The model is the best "
            "iterate. 'swiftmargin check' reports whether the data are separable; if not, train "
            "without --perceptron."
        )


def summarize_search(
    search: SearchResult, scoring: str | None, loss: str, *, epsilon: float | None = None
) -> tuple[Summary, str]:
    scores, best_score = search.mean_scores, search.best_score
    summary: Summary = {"n_folds": len(search.scores), "C": search.best_C, "Cs": search.Cs}
    text = f"Best C = {search.best_C:g}"
    if epsilon is not None:
        summary["epsilon"] = epsilon
        text += f" Best p = {epsilon:g}"
    if scoring is None and is_scored_by_loss(loss):
        scoring = f"neg_mean_{loss}_loss"
    if scoring is not None:
        summary |= {"scoring": scoring, "score": best_score, "scores": scores}
        return summary, f"{text}  CV {scoring} = {best_score:g}"
    if loss in REGRESSOR_LOSSES:
        summary |= {"mean_squared_error": -best_score, "mean_squared_errors": -scores}
        return summary, f"{text}  CV MSE = {-best_score:g}"
    summary |= {"accuracy": best_score, "accuracies": scores}
    return summary, f"{text}  CV accuracy = {100 * best_score:g}%"


def format_regression_metrics(metrics: Summary) -> list[str]:
    titles = {
        "mean_squared_error": "Mean squared error",
        "squared_correlation": "Squared correlation coefficient",
    }
    return [
        f"{title} = {math.nan if metrics[key] is None else metrics[key]:g}"
        for key, title in titles.items()
    ]
