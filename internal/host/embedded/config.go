package embedded

import (
	"time"

	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
)

// clusterName is stored in every database, so it can never change.
const clusterName = "active"

func serverConfig(database *config.SQL, address string) *config.Config {
	const store = "sqlite"
	return &config.Config{
		// This also bounds the start, which the default of 15 s fails on a busy machine.
		Global: config.Global{Membership: config.Membership{MaxJoinDuration: time.Minute}},
		Persistence: config.Persistence{
			DefaultStore:     store,
			VisibilityStore:  store,
			NumHistoryShards: 1, // SQLite has one writer
			DataStores:       map[string]config.DataStore{store: {SQL: database}},
		},
		ClusterMetadata: &cluster.Config{
			CurrentClusterName:       clusterName,
			MasterClusterName:        clusterName,
			FailoverVersionIncrement: 10,
			ClusterInformation: map[string]cluster.ClusterInformation{
				clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: address},
			},
		},
		PublicClient: config.PublicClient{HostPort: address},
		Services:     map[string]config.Service{},
	}
}

// settings replace defaults that suit a large shared cluster and not one process.
func settings() dynamicconfig.StaticClient {
	return dynamicconfig.StaticClient{
		dynamicconfig.EnableServerVersionCheck.Key(): false,

		// The default of 20 polls a second puts a wait before every step of a workflow.
		dynamicconfig.TransferProcessorMaxPollRPS.Key(): 500,
		// Partitions spread a queue over hosts. On one host they only part tasks from pollers.
		dynamicconfig.MatchingNumTaskqueueReadPartitions.Key():  1,
		dynamicconfig.MatchingNumTaskqueueWritePartitions.Key(): 1,
		// No timer fires sooner than this, and the default is a second.
		dynamicconfig.TimerProcessorMaxTimeShift.Key(): 100 * time.Millisecond,
		// Each look at a queue goes through the tasks that are done but not yet deleted, by default those of 30 s.
		dynamicconfig.TimerProcessorUpdateAckInterval.Key():      5 * time.Second,
		dynamicconfig.TransferProcessorUpdateAckInterval.Key():   5 * time.Second,
		dynamicconfig.VisibilityProcessorUpdateAckInterval.Key(): 5 * time.Second,
		// One page of the UI can spend the default of 10 list calls a second.
		dynamicconfig.FrontendMaxNamespaceVisibilityRPSPerInstance.Key(): 1000,
		// An upgrade continues as new by itself, later than the defaults begin to warn of every event.
		dynamicconfig.HistoryCountLimitWarn.Key(): 40_000,
		dynamicconfig.HistorySizeLimitWarn.Key():  40 << 20,
		// A plan is deleted as soon as it has answered, and would otherwise stay listed for up to a minute.
		dynamicconfig.TransferProcessorEnsureCloseBeforeDelete.Key(): false,
		// Tell a closed parent's children directly, however many, and not through a system workflow.
		dynamicconfig.EnableParentClosePolicyWorker.Key(): false,
	}
}
