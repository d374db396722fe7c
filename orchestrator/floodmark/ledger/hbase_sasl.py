"""SASL's mechanism GSSAPI (RFC 4752), in the shape that thriftpy2's SASL transport asks for.

The SASL packages cannot be given credentials, and only read the ticket cache of the whole process.
"""

from floodmark.common.kerberos import Login, NoTicket, cause_of

_NONE, _INTEGRITY, _PRIVACY = 1, 2, 4
_MOST_BYTES = b"\xff\xff\xff"


class Gssapi:
    """It takes whichever protection the gateway asks for in hbase.thrift.security.qop."""

    def __init__(self, login: Login, service: str, host: str) -> None:
        self._exchange, self._greeting = login.greet(service, host)
        self._protection = _NONE

    def start(self, mechanism: str) -> tuple[bool, str, bytes]:
        return True, mechanism, self._greeting

    def step(self, challenge: bytes) -> tuple[bool, bytes]:
        from gssapi.raw.misc import GSSError

        try:
            if not self._exchange.complete:
                return True, self._exchange.step(challenge) or b""
            offered = self._exchange.unwrap(challenge).message[0]
            self._protection = next(each for each in (_PRIVACY, _INTEGRITY, _NONE) if offered & each)
            return True, self._exchange.wrap(bytes([self._protection]) + _MOST_BYTES, False).message
        except GSSError as error:
            raise NoTicket(f"HBase's gateway did not prove who it is: {cause_of(error)}.") from None

    def encode(self, message: bytes) -> tuple[bool, bytes]:
        if self._protection == _NONE:
            return True, message
        wrapped = self._exchange.wrap(message, self._protection == _PRIVACY).message
        return True, len(wrapped).to_bytes(4) + wrapped

    def decode(self, frame: bytes) -> tuple[bool, bytes]:
        return True, self._exchange.unwrap(frame[4:]).message
