from tlkit.testing import Check, parametrize_with_checks

from tlkit_plugin_my_dataset import MyDatasetDataset


@parametrize_with_checks(MyDatasetDataset)
def test_conformance(check: Check) -> None:
    check()
