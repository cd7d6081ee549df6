"""Sends a request that kafka-python has encoded to one chosen broker."""

import socket
from typing import Any

from rig.servers.recipes._kafka_python import KafkaProtocol


def exchange(connection: socket.socket, request: Any) -> Any:
    """Return the reply, or raise OSError."""
    protocol = KafkaProtocol(client_id="stream-rig")
    protocol.send_request(request)
    connection.sendall(protocol.send_bytes())
    while data := connection.recv(2**16):
        for _, reply in protocol.receive_bytes(data):
            return reply
    raise ConnectionResetError(f"Kafka hung up on {type(request).__name__}.")
