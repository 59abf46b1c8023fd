"""Which tests run: the rule for examples in docstrings, and the option that repeats what was skipped."""

import pytest

_SKIPPED = "hardist/skipped"


def pytest_addoption(parser):
    parser.addoption("--last-skipped", action="store_true", help="Run only the tests that the last full run skipped.")


def pytest_configure(config):
    # The examples in a module that needs an extra are skipped without it.
    config.option.doctest_ignore_import_errors = True


def pytest_collection_modifyitems(config, items):
    for item in items:
        examples = item.dtest.examples if isinstance(item, pytest.DoctestItem) else ()
        # An example of the public API names the user's own files and models, so only its syntax is checked.
        if any("hardist." in example.source for example in examples):
            for example in examples:
                compile(example.source, item.nodeid, "exec")
            item.add_marker(pytest.mark.skip("the example needs the user's files"))
    if config.getoption("last_skipped"):
        skipped = set(config.cache.get(_SKIPPED, []))
        # A whole module may have been skipped.
        items[:] = [item for item in items if any(node.nodeid in skipped for node in item.listchain())]


def pytest_terminal_summary(terminalreporter, config):
    if hasattr(config, "cache") and not config.getoption("last_skipped"):
        config.cache.set(_SKIPPED, [report.nodeid for report in terminalreporter.stats.get("skipped", [])])
