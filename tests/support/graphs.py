"""500 assets in 20 groups, one of them with 100 inputs."""

GROUPS = """
def make(g, n):
    deps = [f"g{g}_a{n // 2}"] if n else [f"g{g // 2}_a24"] if g else []
    if (g, n) == (19, 24):
        deps = [f"g{x}_a{y}" for x in range(10, 14) for y in range(25)]
    return rs.Asset(lambda: n, name=f"g{g}_a{n}", group=f"area {g}", deps=deps)
many = [make(g, n) for g in range(20) for n in range(25)]
%rivers register many
"""
