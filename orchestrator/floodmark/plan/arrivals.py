"""The fast path for the usual file: a sound one that is new, by its name and by its content.

`Paths` and `Counting` reach the same records step by step, and a property test holds the two equal.
"""

from floodmark.log.records import Content, FileRecord, State
from floodmark.plan.decisions import Action
from floodmark.plan.survey import Survey
from floodmark.plan.tracks import Track


def count_arrivals(survey: Survey) -> set[Track]:
    """Returns the tracks that need no further decision."""
    draft, done = survey.draft, set()
    for track in survey.tracks.values() if survey.situation.request.plain else ():
        if track.content or track.doubt or track.original or track.log or len(track.files) != 1:
            continue
        file = track.files[0]
        info, verdict, end = file.info, file.verdict, file.end
        if verdict.fault or verdict.blank or file.gap or not (end and end.point.offset):
            continue
        if draft.recorded_file(info.path):
            continue
        draft.contents[track.id] = Content(
            track.id,
            draft.batch,
            State.COUNTED,
            end.point,
            file.points,
            keys=(file.key_up_to(end.point),),
            paths=(info.path,),
            file_id=info.file_id,
            mtime_ms=info.mtime_ms,
            counted_in=draft.batch,
            in_quotes=bool(end.quotes % 2),
        )
        record = FileRecord(draft.batch, info, track.id, end.point, born=survey.reader.born(info))
        draft.put(record, Action.COUNT)
        draft.count(track.id, file, 0, end.point, end.lines + end.in_line)
        done.add(track)
    return done
