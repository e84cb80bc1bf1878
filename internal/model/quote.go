package model

import "strconv"

// Quote makes a user's text safe and short enough for a message.
func Quote(text string) string {
	const maxLength = 60
	if len(text) > maxLength {
		return strconv.Quote(text[:maxLength]) + "..."
	}
	return strconv.Quote(text)
}
