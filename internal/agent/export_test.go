package agent

// AnswerQueries answers queries as Run would, until done is closed.
func (a *Agent) AnswerQueries(done <-chan struct{}) {
	for {
		select {
		case query := <-a.queries:
			query()
		case <-done:
			return
		}
	}
}

// CopyForReport does the loop's part of a [StateReader]'s work.
func (a *Agent) CopyForReport() {
	a.loopState()
	a.decider.ReportedRoutes()
}
