"""Teams. One goes only by `destroy` or with the job, since that is collective."""

from __future__ import annotations

from . import _job, _native
from ._arguments import integer
from ._errors import InvalidArgument

_LARGEST_WORD = 2**64 - 1


class Team:
    """Some PEs, in an order. Get one from `world`, `Team.split` or `join_team`."""

    def __init__(self, job: _job.Job, handle: int) -> None:
        self.handle = handle  # what kernels and custom ops take
        self.pes = tuple(_native.members_of(handle))
        self.size = len(self.pes)
        self.rank = self.pes.index(job.my_pe)
        job.teams[handle] = self

    def __repr__(self) -> str:
        return f"<heddle.Team {self.handle} of PEs {list(self.pes)}>"

    def split(self, start: int, stride: int, size: int, *, mailbox_bytes: int = 0) -> Team | None:
        """The ranks `start`, `start + stride` and so on, or None if this PE is not among them.

        Collective over this team. Members may ask for different, disjoint teams at once.
        """
        call = "heddle.Team.split"
        handle = _native.split_team(
            resolve(call, self).handle,
            integer(call, "start", start),
            integer(call, "stride", stride, -(2**31)),
            integer(call, "size", size),
            integer(call, "mailbox_bytes", mailbox_bytes, 0, _LARGEST_WORD),
        )
        return None if handle < 0 else Team(_job.current(call), handle)

    def destroy(self) -> None:
        """Collective over the members. Waits for this PE's kernels."""
        call = "heddle.Team.destroy"
        _native.destroy_team(resolve(call, self).handle)
        del _job.current(call).teams[self.handle]


def _predefined(call: str, handle: int) -> Team:
    job = _job.current(call)
    return job.teams.get(handle) or Team(job, handle)


def resolve(call: str, team: Team | None) -> Team:
    """A live team, which is the world by default."""
    if team is None:
        return _predefined(call, _native.WORLD)
    if not isinstance(team, Team):
        raise InvalidArgument(f"{call}: team is {team!r}. Pass a heddle.Team.")
    if _job.current(call).teams.get(team.handle) is not team:
        raise InvalidArgument(
            f"{call}: the team has been destroyed, or is of an earlier job. Make a new one."
        )
    return team


def from_handle(call: str, handle: int) -> Team:
    if handle == _native.WORLD:
        return _predefined(call, handle)
    team = _job.current(call).teams.get(handle)
    if team is None:
        raise InvalidArgument(f"{call}: this PE has no team {handle}. Pass the handle of a live team.")
    return team


def world() -> Team:
    """All PEs."""
    return _predefined("heddle.world", _native.WORLD)


def node_team() -> Team:
    """The PEs of this host."""
    return _predefined("heddle.node_team", _native.NODE)


def shared_team() -> Team:
    """The PEs whose arrays this one reaches with loads and stores."""
    return _predefined("heddle.shared_team", _native.SHARED)


def team_id() -> int:
    """For `join_team`. One member makes it and sends it to the others."""
    _job.current("heddle.team_id")
    return _native.team_id()


def join_team(id: int, *, rank: int, size: int, mailbox_bytes: int = 0) -> Team:
    """Makes a team of the `size` PEs that pass this id. No other PE takes part."""
    call = "heddle.join_team"
    job = _job.current(call)
    size = integer(call, "size", size, 1, job.n_pes)
    handle = _native.join_team(
        integer(call, "id", id, 0, _LARGEST_WORD),
        size,
        integer(call, "rank", rank, 0, size - 1),
        integer(call, "mailbox_bytes", mailbox_bytes, 0, _LARGEST_WORD),
    )
    return Team(job, handle)
