"""Predict each row of DATA in bounded memory, and score the rows that have labels."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from swiftmargin._cli import flags, paths
from swiftmargin._cli.console import Console, format_count
from swiftmargin._cli.predictor import Predictor
from swiftmargin._cli.ranking import RankingPredictor
from swiftmargin._io.class_order import permute_classes
from swiftmargin._io.layout import Layout, infer_zero_based
from swiftmargin._io.model_file import read_model
from swiftmargin._io.rows import RawRows, Rows
from swiftmargin._io.store import StoredRows, is_store
from swiftmargin._io.svmlight import SvmlightReader
from swiftmargin._validation.parameters import check_integer


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=f"{flags.DATA_HELP}. Labels are optional")
    parser.add_argument("model", metavar="MODEL", help="a model of swiftmargin or of LIBLINEAR")
    parser.add_argument(
        "output",
        metavar="OUTPUT",
        type=flags.parse_output_name,
        nargs="?",
        default="-",
        help="the file to write, one line per row (default: -, standard output)",
    )
    add_argument = parser.add_mutually_exclusive_group().add_argument
    add_argument("--scores", action="store_true", help="write each class's score after the label")
    add_argument("--probabilities", action="store_true", help="write probabilities instead")
    add_argument("-b", type=int, choices=(0, 1), help="-b 1 is --probabilities")
    parser.add_argument(
        "--top-k",
        type=flags.create_argument_type(int, check_integer),
        metavar="K",
        help="write each row's K best labels, best first; with --scores, as LABEL:SCORE",
    )
    parser.add_argument(
        "--index-base",
        type=int,
        choices=(0, 1),
        help="the index in DATA of the model's first column (default: as in training)",
    )


def run(arguments: Namespace) -> None:
    if arguments.data == arguments.model == "-":
        raise ValueError("DATA and MODEL cannot both be standard input.")
    paths.check_output_path(arguments.output, arguments.data, arguments.model)
    saved = read_model(paths.resolve_source(arguments.model))
    predictor_class = RankingPredictor if arguments.top_k else Predictor
    predictor = predictor_class(permute_classes(saved.model, saved.class_order), arguments)
    console = Console(arguments, output_name=arguments.output)
    if arguments.output == "-" and sys.stdout.isatty():
        console.shows_progress = False
    zero_based = saved.zero_based if arguments.index_base is None else arguments.index_base == 0

    n_rows = n_dropped = 0
    with paths.open_output(arguments.output) as file:
        file.write(predictor.format_header().encode())
        for rows in _read_aligned_blocks(arguments, zero_based, saved.model.coef.shape[1], console):
            n_rows, n_dropped = n_rows + rows.X.shape[0], n_dropped + rows.n_dropped
            for text in predictor.predict_lines(rows):
                file.write(text.encode())
    metrics, lines = predictor.summarize_metrics()
    lines = lines or [f"Predicted {format_count(n_rows, 'row')}"]
    if n_dropped:
        entries = format_count(n_dropped, "entry", "entries")
        lines.append(f"Ignored {entries} of features that the model does not have")
    console.report(
        {"n_samples": n_rows, "n_unknown_entries": n_dropped} | metrics, "\n".join(lines)
    )
    console.finish()


def _read_aligned_blocks(
    arguments: Namespace, zero_based: bool | None, n_features: int, console: Console
) -> Iterator[Rows]:
    """Yield blocks with the model's columns. Other features are dropped."""
    for block in _read_blocks(arguments, console):
        name = block.index_range.file_name
        if zero_based is None:
            zero_based = infer_zero_based([block.index_range], n_features)
        if zero_based is None:
            raise ValueError(
                f"The model does not record an index base, and that of {name} is ambiguous. Add "
                "--index-base 0 or 1, or pass zero_based to save_model."
            )
        if block.index_range.has_index_zero and not zero_based:
            raise ValueError(
                f"{name} has an index 0, but the model's indices start at 1. If every index in "
                "this file is one lower, add --index-base 0. If feature 0 was only absent from the "
                "training file, train again with --index-base 0."
            )
        yield block.apply_layout(Layout(zero_based, n_features))


def _read_blocks(arguments: Namespace, console: Console) -> Iterator[RawRows]:
    source = paths.resolve_source(arguments.data)
    if is_store(source):
        store = StoredRows(arguments.data)
        with console.show_progress("predicting", " rows", store.n_rows) as on_progress:
            for block in store.read_blocks():
                if on_progress:
                    on_progress(block.n_rows)
                yield block
    else:
        with console.show_read_progress(arguments.data) as on_progress:
            yield from SvmlightReader(
                source,
                n_threads=arguments.threads,
                on_progress=on_progress,
                allow_placeholder_labels=True,
            ).read_blocks()
