version: 1
name: dialogue
task: Write the next turn of the conversation in the input. The context holds facts that the speaker may use.
criteria:
  - name: naturalness
    definition: A person could have said this in a real conversation.
    scale: 1-3
    levels: {1: Nobody talks like this., 2: Somewhat stilted or odd., 3: Sounds like a person.}
    tools: [fluency, similarity]
  - name: coherence
    definition: The turn responds to what was just said and fits the conversation so far.
    scale: 1-3
    levels: {1: Ignores or contradicts the conversation., 2: Loosely connected., 3: Follows on directly.}
    tools: [similarity, fluency]
  - name: engagingness
    definition: The turn offers a fact, view or question that makes the other person want to reply.
    scale: 1-3
    levels: {1: Dull or generic., 2: Mildly interesting., 3: Gives the listener something to take up.}
    tools: [overlap, fluency]
  - name: groundedness
    definition: The turn makes use of a fact from the context.
    scale: 0-1
    levels: {0: Uses nothing from the context., 1: Draws on the context.}
    tools: [overlap, similarity]
  - name: understandability
    definition: A listener can tell what the speaker means.
    scale: 0-1
    levels: {0: Confusing., 1: Clear.}
    tools: [fluency, similarity]
  - name: overall
    definition: How good the turn is, all things considered.
    levels: {1: Very poor., 3: Passable., 5: As good as a lively and attentive person's.}
    tools: [similarity, fluency, overlap]
