from tests.core.archive.fixtures import *  # noqa: F403
