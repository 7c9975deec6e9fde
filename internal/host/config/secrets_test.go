package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASecretWrittenInTheConfigIsRefusedWithoutBeingShown(t *testing.T) {
	const advice = "line 2: this value is a secret, so it is not written in the config: give either {env: NAME} or {file: PATH}"
	for block, says := range map[string]string{
		`slack: [{url: "https://hush.example/hush"}]`:      advice,
		`slack: [{url: {"https://hush.example/hush"}}]`:    advice,
		`slack: [{url: ["https://hush.example/hush"]}]`:    advice,
		`slack: [{url: {env: A, file: hush}}]`:             advice,
		`webhooks: [{url: {env: A}, signingSecret: hush}]`: advice,
		`webhooks: [{url: {env: A}, signingSecret: {}}]`:   advice,
		`slack: "https://hush.example/hush"`:               "expected a list",
		`slack: ["https://hush.example/hush"]`:             "expected a block",
	} {
		_, err := load(t, "clusters: {prod: {}}\nnotify: {"+block+"}")
		require.ErrorContains(t, err, says, block)
		assert.NotContains(t, err.Error(), "hush")
	}
}
