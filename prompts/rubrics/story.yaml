version: 1
name: story
task: Write a story from the prompt in the input.
criteria:
  - name: relevance
    definition: The story grows out of the prompt.
    levels: {1: Unrelated to the prompt., 3: Touches on the prompt., 5: The prompt is at its heart.}
    tools: [similarity]
  - name: coherence
    definition: Events follow from one another, and characters and setting stay consistent.
    levels: {1: Makes no sense., 3: Has gaps or contradictions., 5: Holds together to the end.}
    tools: [overlap]
  - name: originality
    definition: The ideas, images or turns are not the first that anyone would think of.
    levels: {1: Stock phrases and a stock plot., 3: Familiar with a fresh touch., 5: Surprising yet fitting.}
  - name: engagement
    definition: The reader cares what happens and wants to go on.
    levels: {1: Tedious., 3: Holds the attention in places., 5: Hard to put down.}
  - name: style
    definition: The prose is correct, varied and suited to the story.
    levels: {1: Broken or repetitive., 3: Correct but flat., 5: Assured and vivid.}
    tools: [fluency, overlap]
