"""The schema. A test holds it equal to what the migrations build."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    text,
)


class UtcTime(TypeDecorator[datetime]):
    """SQLite drops time zones, so times are stored in UTC without one."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def _study_id() -> Column[int]:
    return Column("study_id", ForeignKey("studies.id", ondelete="CASCADE"), primary_key=True)


schema = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
    }
)

studies = Table(
    "studies",
    schema,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("uid", Text, nullable=False),
    Column("seed", BigInteger, nullable=False),
    Column("definition_version", Integer, nullable=False),
    Column("revision", BigInteger, nullable=False),  # counts the writes to the study's trials
    Column("trial_count", Integer, nullable=False),
    Column("engine_state", Text),
    Column("turn_holder", Text),
    Column("turn_ends", Double),  # seconds since 1970, by the database's clock
    Column("watched_at", Double),  # when a server last noted that it was there to take heartbeats
    Column("created_at", UtcTime, nullable=False),
    sqlite_autoincrement=True,  # a deleted study's id is never given to another
)

definitions = Table(
    "definitions",
    schema,
    _study_id(),
    Column("version", Integer, primary_key=True),
    Column("body", Text, nullable=False),
    Column("created_at", UtcTime, nullable=False),
)

_leased = text("lease_ends IS NOT NULL")
trials = Table(
    "trials",
    schema,
    _study_id(),
    Column("id", Integer, primary_key=True),
    Column("revision", BigInteger, nullable=False),  # the study's revision when this row last changed
    Column("state", Text, nullable=False),
    Column("params", JSON, nullable=False),
    Column("planned", JSON(none_as_null=True)),
    Column("assumed", JSON, nullable=False),
    Column("fidelity", Double),
    Column("planned_fidelity", Double),
    Column("values", JSON, nullable=False),
    Column("sd", JSON, nullable=False),
    Column("comparisons", JSON, nullable=False),
    Column("prediction", JSON(none_as_null=True)),
    Column("proposed_by", Text, nullable=False),
    Column("worker", Text),
    Column("parent", Integer),
    Column("root", Integer, nullable=False),
    Column("bracket", Integer),
    Column("milestones", JSON, nullable=False),
    Column("bars", JSON, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("lease_seconds", Double),
    Column("lease_ends", Double),  # only while it is pending
    Column("excluded", Boolean, nullable=False),
    Column("note", Text),
    Column("metadata", JSON, nullable=False),
    Column("created_at", UtcTime, nullable=False),
    Column("finished_at", UtcTime),
    Column("history", JSON, nullable=False),
    Index("ix_trials_revision", "study_id", "revision"),
    Index("ix_trials_state", "study_id", "state", "id"),
    Index("ix_trials_lease", "study_id", "lease_ends", sqlite_where=_leased, postgresql_where=_leased),
)

reports = Table(
    "reports",
    schema,
    _study_id(),
    Column("trial", Integer, primary_key=True),
    Column("fidelity", Double, primary_key=True),
    Column("values", JSON, nullable=False),
    Column("value", Double, nullable=False),  # the objective's, to rank by
    Index("ix_reports_rank", "study_id", "fidelity", "value", "trial"),
)

replies = Table(
    "replies",
    schema,
    _study_id(),
    Column("key", Text, primary_key=True),
    Column("route", Text, primary_key=True),
    Column("worker", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("created_at", UtcTime, nullable=False),
)

tokens = Table(
    "tokens",
    schema,
    Column("id", Integer, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("role", Text, nullable=False),
    Column("study", Text),  # a name, since the token may be the one that creates the study
    Column("label", Text),
    Column("created_at", UtcTime, nullable=False),
    Column("revoked_at", UtcTime),
)
