def story(proxy):
    """The operations that are not background, marked + for a write and ! for a commit."""
    return " ".join(
        request.name.partition(".")[2]
        + ("!" if request.commit_like else "+" * request.changes_state)
        for request in proxy.requests
        if not request.background
    )


def sites(proxy):
    """The sites of the requests that are not background, marked ! if their effect lasts."""
    return [
        request.site.partition(".")[2] + "!" * request.lasting
        for request in proxy.requests
        if not request.background
    ]
