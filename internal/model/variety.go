package model

import "slices"

// OneOfEachFirst puts one item of each kind before a second of any, and so on, so that in a list that is cut short
// a flood of one kind hides no other. It otherwise keeps their order.
func OneOfEachFirst[Item any, Kind comparable](items []Item, kindOf func(Item) Kind) []Item {
	var rounds [][]Item
	seen := map[Kind]int{}
	for _, item := range items {
		kind := kindOf(item)
		round := seen[kind]
		seen[kind]++
		if round == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[round] = append(rounds[round], item)
	}
	return slices.Concat(rounds...)
}
