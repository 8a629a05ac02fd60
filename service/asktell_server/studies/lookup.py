"""Finds what a request names, or says why it cannot."""

from collections.abc import Mapping

from asktell_server.spec.errors import Conflict, NotFound, show
from asktell_server.spec.replies import Trial
from asktell_server.storage.transaction import StoredStudy, Transaction


def find_study(transaction: Transaction, name: str, uid: str | None) -> StoredStudy:
    study = transaction.study(name)
    if study is None:
        raise NotFound(f"there is no study named {show(name)}; GET /studies lists them")
    check_uid(study, uid)
    return study


def check_uid(study: StoredStudy, uid: str | None) -> None:
    if uid is not None and uid != study.uid:
        raise Conflict(
            f"uid {show(uid)} differs from the uid {show(study.uid)} of {show(study.definition.name)}; "
            "the request is meant for another study of that name"
        )


def find_trial(study: StoredStudy, known: Mapping[int, Trial], trial_id: int) -> Trial:
    if trial_id > study.trial_count:
        raise NotFound(
            f"there is no trial {trial_id} among the {study.trial_count} of study "
            f"{show(study.definition.name)}; use an id that ask gave"
        )
    return known[trial_id]
