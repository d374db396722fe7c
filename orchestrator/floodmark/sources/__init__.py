"""From a listed file to ranges of lines: scope, compression, identity and limits."""
