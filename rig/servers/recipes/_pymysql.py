"""PyMySQL's connection, less the 20 ms that it spends loading certificates it will not check."""

import ssl
from typing import Any

import pymysql


class Connection(pymysql.Connection):
    def _create_ssl_ctx(self, options: Any) -> Any:
        if options:
            return super()._create_ssl_ctx(options)  # type: ignore[misc]
        # The driver's default: encrypt if the server can, and verify nothing.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context
