"""Why a line is not counted. The set is fixed, because each reason becomes a Hadoop counter."""

from floodmark_streaming.lines import MAX_LINE
from floodmark_streaming.rejects import COLUMNS, NOT_A_ROW, SHARED_REMEDIES, TOO_LONG

BAD_NAME = "bad name"
BAD_TIME = "bad time"
AMBIGUOUS_TIME = "ambiguous time"

REMEDIES = {
    **SHARED_REMEDIES,
    TOO_LONG: f"A line may hold up to {MAX_LINE:,} bytes. Check that the file is a log with line ends.",
    NOT_A_ROW: (
        "A row holds two names and a time, like A;B;2014-01-17. "
        "If the file is such a log, set `delimiter` or `columns`."
    ),
    COLUMNS: (
        "Set `columns` to the names or positions of sender, recipient and time, such as 1,2,4, "
        "and put quotes round names that hold the delimiter."
    ),
    BAD_NAME: (
        "A name must not be empty or hold a control character or an unclosed quote. "
        "If the names are in other fields, set `columns`."
    ),
    BAD_TIME: (
        "Set `time_format` to the spelling of the time, such as %d.%m.%Y or epoch, "
        "or `columns` if the time is in another field."
    ),
    AMBIGUOUS_TIME: (
        "The time can be read in more than one way. Set `time_format`, such as %d/%m/%Y, %m/%d/%Y or epoch."
    ),
}
