package agent

// AnswerQuery waits for one query and answers it, as Run would.
func (a *Agent) AnswerQuery() {
	query := <-a.queries
	query()
}
