"""Files wherever they lie: storage, tables and the annotation tools' formats."""
