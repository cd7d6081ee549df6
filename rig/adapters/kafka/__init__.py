"""Connectors for Apache Kafka. Import them from their modules: this one loads no driver."""
