"""Copies rows from one database to another, of either kind."""

from sqlalchemy import Connection, insert, select

from asktell_server.storage.tables import schema, studies, tokens

ROWS_AT_ONCE = 1_000
_OF_A_STUDY = [table for table in schema.sorted_tables if "study_id" in table.c]


def copy_study(source: Connection, target: Connection, study_id: int) -> int:
    """Copies every row of the study, and returns the id that it has in the target."""
    study = source.execute(select(studies).where(studies.c.id == study_id)).one()._asdict()
    del study["id"]
    study |= {"turn_holder": None, "turn_ends": None}
    new_id: int = target.execute(insert(studies).values(study).returning(studies.c.id)).scalar_one()
    for table in _OF_A_STUDY:
        query = select(table).where(table.c.study_id == study_id).execution_options(yield_per=ROWS_AT_ONCE)
        for rows in source.execute(query).mappings().partitions():
            target.execute(insert(table), [{**row, "study_id": new_id} for row in rows])
    return new_id


def copy_tokens(source: Connection, target: Connection, ids: list[int]) -> None:
    query = select(*(column for column in tokens.c if column is not tokens.c.id)).order_by(tokens.c.id)
    for row in source.execute(query.where(tokens.c.id.in_(ids))).mappings():
        target.execute(insert(tokens).values(dict(row)))
