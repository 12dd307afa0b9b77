"""Convert DATA to a store, which the other commands memory-map instead of parsing."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from swiftmargin._cli import flags, input_data, paths
from swiftmargin._cli.console import Console
from swiftmargin._io.store import is_store
from swiftmargin._io.store_writer import write_store


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=flags.DATA_HELP.replace(" a store,", ""))
    parser.add_argument(
        "store", metavar="STORE", type=flags.parse_output_name, help="the file to write"
    )
    flags.add_data_flags(parser, has_multilabel=False)


def run(arguments: Namespace) -> None:
    source, request = paths.resolve_source(arguments.data), input_data.get_layout_request(arguments)
    if arguments.store == "-":
        raise ValueError("A store is memory-mapped, so STORE cannot be standard output.")
    if arguments.n_features is not None and arguments.index_base is None:
        raise ValueError("--n-features needs --index-base, so that no column is shifted.")
    paths.check_output_path(arguments.store, arguments.data, may_replace="store")
    if is_store(source):
        raise ValueError(f"{arguments.data} is already a store.")
    console = Console(arguments)
    with input_data.open_text_reader(arguments, console) as reader:
        rows = write_store(reader.read_blocks(), arguments.store, request)
    input_data.warn_about_dropped_entries(rows.n_dropped, rows.layout, console)
    summary, size = input_data.summarize_size(rows)
    n_bytes = Path(arguments.store).stat().st_size
    summary |= {"store": arguments.store, "n_bytes": n_bytes}
    console.report(summary, f"Wrote {arguments.store}: {size}, {n_bytes / 1e6:,.1f} MB")
    console.finish()
