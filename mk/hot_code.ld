/* Puts the code that a small write runs on few pages. Such a write runs each function about once, so it spends much
 * of its time on instruction cache and TLB misses: this order saves a few percent of what a view adds.
 *
 * Each function has a section named after its mangled name. A pattern also takes the lambdas and template instances
 * that mention the name. A function that no pattern matches goes to .text as usual. To see which functions are hot,
 * run `perf record` on a pgbench script that updates one row.
 * test/install/test_hot_code.py fails when a pattern names something that no longer exists.
 */
SECTIONS {
  .text.hot_code : {
    /* Hooks and callbacks. */
    *(.text._Z*start_guarded* .text._Z*read*5start* .text._Z*capture*5start* .text._Z*on_trigger* .text._Z*on_check*)
    *(.text._Z*capture_deletes_inline* .text._Z*offer_row*)
    *(.text._Z*only_capture_sees* .text._Z*is_capture_trigger* .text._Z*expect_work_at_commit*)
    *(.text._Z*close_sentinel* .text._Z*first_callback* .text._Z*last_callback* .text._Z*before_commit*)
    *(.text._Z*on_transaction* .text._Z*end_transaction* .text._Z*abandon_commands* .text._Z*compact_backing_tables*)
    *(.text._Z*run_pending_rebuilds* .text._Z*triggers_to_release* .text._Z*release_triggers_if_free*)
    *(.text._Z*left_to_commit* .text._Z*keep_readers* .text._Z*postponed* .text._Z*trim_after_drops*)
    *(.text._Z*log_changes* .text._Z*take_unlogged* .text._Z*ddl*8commands* .text._Z*ddl*9rewritten*)
    *(.text._Z*ddl*candidates* .text._Z*ddl*on_object* .text._Z*finish_commands*)

    /* Capture. */
    *(.text._Z*capture*6record* .text._Z*Routes*2of* .text._Z*of_written* .text._Z*capture*5state*)
    *(.text._Z*capture*7pending* .text._Z*capture5clear*)
    *(.text._Z*changes_for* .text._Z*changed_relations* .text._Z*check_whole*)
    *(.text._Z*ignored_snapshots* .text._Z*replaced_since_built* .text._Z*truncated_at* .text._Z*5cacheEv)

    /* The commit and its locks. */
    *(.text._Z*maintain_immediate* .text._Z*maintain_in_order* .text._Z*with_view_named_in_errors* .text._Z*sees_everything*)
    *(.text._Z*CommitLocks* .text._Z*add_locks_to_maintain* .text._Z*Sources*locks* .text._Z*readers_of*)
    *(.text._Z*cache_generation* .text._Z*LockSet* .text._Z*take_if_free* .text._Z*on_relation* .text._Z*is_held*)
    *(.text._Z*LatestSnapshot* .text._Z*push_latest* .text._Z*AsRole* .text._Z*WithSettings* .text._Z*find_or_take*)
    *(.text._Z*maintain_view* .text._Z*captured_work* .text._Z*work_from* .text._Z*readiness_of* .text._Z*check_ready*)
    *(.text._Z*DriverC* .text._Z*Driver*write* .text._Z*Driver*apply* .text._Z*monitor*publish*)
    *(.text._Z*reads_any* .text._Z*4find*Slot*)

    /* The operators. */
    *(.text._Z*Program*2of* .text._Z*Program*gather* .text._Z*cheaper_to_rebuild* .text._Z*Program*evaluate*)
    *(.text._Z*Program*apply* .text._Z*Stateless*apply* .text._Z*Stateless*run_delta_queries* .text._Z*Stateless*append*)
    *(.text._Z*Reduce*apply* .text._Z*Reduce*revise* .text._Z*Reduce*write* .text._Z*Reduce*4Pass*)
    *(.text._Z*settle_and_write* .text._Z*GroupRows* .text._Z*implied_state* .text._Z*may_have_states*)
    *(.text._Z*may_hold* .text._Z*Escrow*close*)
    *(.text._Z*make_change* .text._Z*has_key* .text._Z*2pg5Stamp* .text._Z*may_deposit* .text._Z*escrow_obstacle*)
    *(.text._Z*settling* .text._Z*forget_reads*)
    *(.text._Z*make_grouper* .text._Z*GroupChange* .text._Z*make_accumulator* .text._Z*make_count*)
    *(.text._Z*make_integer_sum* .text._Z*Invertible*Count*)
    *(.text._Z*Invertible*IntegerSum* .text._Z*Grouper* .text._Z*GroupIndex* .text._Z*Grouping*rows*)

    /* Joins. */
    *(.text._Z*Statement*prepared* .text._Z*Statement*collect* .text._Z*run_pruned* .text._Z*DirectPlan*3run*)
    *(.text._Z*PlanNode*output* .text._Z*ReadArgument*produce* .text._Z*Sieve*next*)
    *(.text._Z*Loop*produce* .text._Z*Loop*finish*)
    *(.text._Z*ProbeIndex*produce* .text._Z*ProbeIndex*scan* .text._Z*ProbeIndex*finish* .text._Z*IndexLookup*)
    *(.text._Z*KeyLocks*4lock* .text._Z*KeyLocks*collect* .text._Z*KeyLocks*take* .text._Z*take_key_locks* .text._Z*rows3net*)
    *(.text._Z*Statement3run* .text._Z*with_lock_waits* .text._Z*run_with_server_errors* .text._Z*if_worthwhile*)
    *(.text._Z*Untracked* .text._Z*same_image*)

    /* Storage. */
    *(.text._Z*BagChange*apply* .text._Z*BagChange*write* .text._Z*BagChangeC* .text._Z*BagChangeD* .text._Z*Removal*perform*)
    *(.text._Z*remove_identical* .text._Z*may_replace* .text._Z*locator_hash* .text._Z*LeafCursor*)
    *(.text._ZN3ivm5store7Storage* .text._Z*2pg4call*Storage* .text._Z*Callback*Storage*probe*)
    *(.text._Z*Removal*probe* .text._Z*insert*Storage* .text._Z*Operator*store* .text._Z*update_tuple*)

    /* Rows, and calls to the server. */
    *(.text._ZN*3ivm4rows4Rows* .text._Z*Shape*same* .text._Z*hash_row* .text._Z*2pg*7capture* .text._Z*guarded*)
    *(.text._Z*make_bytes* .text._Z*contents* .text._Z*2pg4call*Arena* .text._Z*2pg4callI*RF*_FUN*)

    /* The standard library's sets of OIDs, maps of views, short vectors and shared pointers. */
    *(.text._ZNSt8_Rb_treeIjj* .text._ZNSt8_Rb_treeISt4pairIij* .text._ZNSt16_Sp_counted_base*)
    *(.text._ZNSt6vector*4Lock* .text._ZNSt6vector*5Group* .text._ZNSt6vector*4View*)
  }
}
INSERT BEFORE .text;
