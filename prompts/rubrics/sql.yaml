version: 1
name: sql
task: Write a SQL query that answers the question in the input.
criteria:
  - name: correctness
    definition: |-
      The query runs, and returns what the question asks for. Style and speed do not count.
      - Rows: none is missing, extra or needlessly repeated. Their order counts only if one is asked for. In a tie for first place, any or all of the tied rows will do. An empty result is right only if nothing matches.
      - Columns: their order and names do not count, nor does an extra one that identifies or explains a row.
      - Rounding: it is fine unless the question sets another precision. A fraction lost to integer division is wrong.
      - An id in place of a name is wrong if the question asks for the name, or asks who or which and there are names.
      - A missing part of the question makes the query wrong.
      - So does a right result on false grounds, such as a hard-coded value or a wrong condition that these rows happen to hide.
      - In a count or a total for each group, groups with nothing in them may be left out, unless the question asks for them.
      - Where the question has several readings, go by the most literal one: its words mean the values and columns that have those names, and the data means no more than it records. Another reading passes only if it is as close to the question's words.
    scale: pass/fail
    levels:
      fail: There is no query, or it fails, or it answers another question.
      pass: It gives the asker what they asked for.
    tools: [sql]
