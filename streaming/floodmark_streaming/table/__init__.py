"""The one reader of delimited text, for interactions, reviews, load and train.

A job gives it a `Schema`, which says what columns the job wants and what a good row looks like.
The reader then follows these rules:

1. The delimiter is the one that the job was given. Otherwise it is that of the first header with the job's
   usual names, or else the one that gives the most rows. For a job that knows its columns by their values,
   rows come before a header. Excel's `sep=;` line names a candidate.
2. Quotes are CSV's, and a quote that is not closed costs one line. Where the job's fields may hold line
   breaks, a file with tabs may also have no quoting at all, and its first lines decide.
3. Up to 30 titles and a header may stand above the rows. They end at the first line that the job takes for
   a row, good or bad. Blank lines are passed over anywhere.
4. A header further down is passed over if it names the same columns. If it names others, the rows below
   follow it. A task that was given the layout may have only a piece of the file, so it reports such a
   header as a bad line, and floodmark then gives it the whole file and no layout.
5. Every other record is a row, or a bad line with a reason.
6. Lines that are each quoted whole lose those quotes first. JSON lines are read by their keys, and no other
   JSON is read.

`fields` applies rule 2, `layout` rules 1 and 3, `reader` rules 4 and 5, and `objects` reads JSON.
"""
