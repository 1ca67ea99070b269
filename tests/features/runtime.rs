use pool_runtime::{Pool, sized_pool};
use tokio::runtime::{Builder, Handle, RuntimeFlavor};

#[sized_pool(threads = 1)]
static ONE: Pool;

fn flavor() -> Option<RuntimeFlavor> {
    Some(Handle::try_current().ok()?.runtime_flavor())
}

#[test]
fn a_body_has_its_callers_runtime_and_no_earlier_one() {
    for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        builder.build().unwrap().block_on(async {
            assert!(flavor().is_some());
            assert_eq!(ONE.run(flavor), flavor());
            assert_eq!(ONE.run_async(flavor).await, flavor());
            assert_eq!(
                ONE.run_async(|| tokio::spawn(async { 7 }))
                    .await
                    .await
                    .unwrap(),
                7
            );
            assert!(
                tokio::spawn(ONE.run_async(|| panic!("on purpose")))
                    .await
                    .is_err()
            );
        });
        assert_eq!(ONE.run(flavor), None);
    }
}
