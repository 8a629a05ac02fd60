"""Studies, their definitions, trials, reports and stored replies, and tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _study_id(table: str) -> sa.Column[int]:
    study = sa.ForeignKey("studies.id", name=f"fk_{table}_study_id", ondelete="CASCADE")
    return sa.Column("study_id", sa.Integer, study, nullable=False)


def upgrade() -> None:
    op.create_table(
        "studies",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("uid", sa.Text, nullable=False),
        sa.Column("seed", sa.BigInteger, nullable=False),
        sa.Column("definition_version", sa.Integer, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("trial_count", sa.Integer, nullable=False),
        sa.Column("engine_state", sa.Text),
        sa.Column("turn_holder", sa.Text),
        sa.Column("turn_ends", sa.Double),
        sa.Column("watched_at", sa.Double),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.UniqueConstraint("name", name="uq_studies_name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "definitions",
        _study_id("definitions"),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("study_id", "version", name="pk_definitions"),
    )
    op.create_table(
        "trials",
        _study_id("trials"),
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("params", sa.JSON, nullable=False),
        sa.Column("planned", sa.JSON),
        sa.Column("assumed", sa.JSON, nullable=False),
        sa.Column("fidelity", sa.Double),
        sa.Column("planned_fidelity", sa.Double),
        sa.Column("values", sa.JSON, nullable=False),
        sa.Column("sd", sa.JSON, nullable=False),
        sa.Column("comparisons", sa.JSON, nullable=False),
        sa.Column("prediction", sa.JSON),
        sa.Column("proposed_by", sa.Text, nullable=False),
        sa.Column("worker", sa.Text),
        sa.Column("parent", sa.Integer),
        sa.Column("root", sa.Integer, nullable=False),
        sa.Column("bracket", sa.Integer),
        sa.Column("milestones", sa.JSON, nullable=False),
        sa.Column("bars", sa.JSON, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("lease_seconds", sa.Double),
        sa.Column("lease_ends", sa.Double),
        sa.Column("excluded", sa.Boolean, nullable=False),
        sa.Column("note", sa.Text),
        sa.Column("metadata", sa.JSON, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("finished_at", sa.DateTime),
        sa.Column("history", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("study_id", "id", name="pk_trials"),
    )
    op.create_index("ix_trials_revision", "trials", ["study_id", "revision"])
    op.create_index("ix_trials_state", "trials", ["study_id", "state", "id"])
    leased = sa.text("lease_ends IS NOT NULL")
    op.create_index(
        "ix_trials_lease", "trials", ["study_id", "lease_ends"], sqlite_where=leased, postgresql_where=leased
    )
    op.create_table(
        "reports",
        _study_id("reports"),
        sa.Column("trial", sa.Integer, nullable=False),
        sa.Column("fidelity", sa.Double, nullable=False),
        sa.Column("values", sa.JSON, nullable=False),
        sa.Column("value", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("study_id", "trial", "fidelity", name="pk_reports"),
    )
    op.create_index("ix_reports_rank", "reports", ["study_id", "fidelity", "value", "trial"])
    op.create_table(
        "replies",
        _study_id("replies"),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("route", sa.Text, nullable=False),
        sa.Column("worker", sa.Text, nullable=False),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("study_id", "key", "route", "worker", name="pk_replies"),
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("study", sa.Text),
        sa.Column("label", sa.Text),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("revoked_at", sa.DateTime),
        sa.UniqueConstraint("digest", name="uq_tokens_digest"),
    )
