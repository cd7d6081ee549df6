"""What the Java servers have in common."""

from rig.servers.recipe import Site


def java(site: Site, *arguments: str) -> list[str]:
    return [
        site.programs.main,
        *site.java_options,
        # A short-lived server on few cores never earns back the optimising compiler.
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        "-XX:-UsePerfData",
        "-Xms512m",
        "-Xmx1g",
        "-Djava.net.preferIPv4Stack=true",
        f"-Djava.io.tmpdir={site.directory}",
        "-cp",
        ":".join(site.programs.jars),
        *arguments,
    ]
