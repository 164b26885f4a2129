version: 1
name: data
task: Answer the question in the input from a database or from tables.
criteria:
  - name: correctness
    definition: |-
      The answer is what the data gives, by the method that the question sets. Wording and layout do not count.
      - Rounding: a figure is right if the true one rounds to it, and it has any precision that was asked for.
      - A list has no row missing, extra or needlessly repeated. Its order counts only if one is asked for. In a tie for first place, any or all of the tied rows will do.
      - The order and names of columns do not count, nor does an extra one that identifies or explains a row.
      - An id in place of a name is wrong if the question asks for the name, or asks who or which and there are names.
      - A missing part of the question makes the answer wrong.
      - So does a right conclusion on false grounds: the figures given for it must be true too.
      - In a count or a total for each group, groups with nothing in them may be left out, unless the question asks for them.
      - Where the question has several readings, go by the most literal one: its words mean the values and columns that have those names, and the data means no more than it records. An answer on another reading passes only if it says which one it took, since the asker cannot tell otherwise.
    scale: pass/fail
    levels:
      fail: A value or a row is wrong or missing, or a question that the data answers is declined.
      pass: All that was asked for is there, and is true of the data.
    tools: [python]
