from tlkit.testing import Check, parametrize_with_checks

from tlkit_plugin_my_protocol import MyProtocolProtocol


@parametrize_with_checks(MyProtocolProtocol)
def test_conformance(check: Check) -> None:
    check()
