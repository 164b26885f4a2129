version: 1
name: documents
task: Answer the question in the input from the documents.
criteria:
  - name: correctness
    definition: |-
      The answer is what the documents say, or what follows from their figures. Check the period, the unit and the scale of each figure, and name the page or lines that settle it. Wording and layout do not count.
      - Rounding: a figure is right if the true one rounds to it. If the question sets no precision, it may also differ because a step was rounded. Another unit is fine if it is stated.
      - The order of a list or of columns counts only if one is asked for.
      - An id, a code or an abbreviation in place of a name is fine only if the asker would know what it stands for.
      - A missing part of the question makes the answer wrong. Detail that was not asked for need not be there.
      - So does a right conclusion on false grounds: the facts that it rests on must be true too. A slip in a side remark is no such ground.
      - If the question has two fair readings, or a measure has two usual definitions, either passes.
      - Saying that the documents hold no answer is right only if they hold none.
    scale: pass/fail
    levels:
      fail: The answer contradicts the documents, lacks their support or is incomplete, or a question that they answer is declined.
      pass: All that was asked for is there, and the documents bear it out.
    tools: [python]
