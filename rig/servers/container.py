"""Runs a recipe in a container."""

from rig.servers.recipe import Recipe


class ContainerHost:
    @classmethod
    def obstacle(cls, recipe: Recipe) -> str | None:
        return "containers are not supported yet"
